"""The table of modalities: what differs between fields. A new field is one entry. Users can change all of it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from featureuse._base.methods import Entry, MethodTable
from featureuse.data.names import Nouns

_USUAL_CHANGES = (
    "contrast",
    "brightness",
    "colour_balance",
    "sharpness",
    "noise",
    "compression",
    "resolution",
    "zoom",
    "rotation",
)

_OF_ANY_IMAGE = (
    *("blur", "motion blur", "noise", "sharpening", "compression artefacts", "stripes", "a frame", "an arrow"),
    *("printed text and numbers", "dark corners", "low contrast", "dark exposure", "bright exposure"),
)
_OF_COLOUR_IMAGES = (*_OF_ANY_IMAGE, "faded colours", "a green tint", "a blue tint", "a red tint", "a spot of glare")


@dataclass(frozen=True)
class KnownColumn:
    """A common column of users' tables. Unless it is case mix, it is proposed as a feature that should not be used."""

    pattern: str  # for its whole name, in small letters
    title: str = ""  # by default, its own name
    of_patient: bool = False  # it is not in the image
    subgroup: bool = False  # a model is judged by its rates at each level
    case_mix: bool = False  # it tells easy cases from hard ones, so that a good model follows it too
    artefact: bool = False  # it lies somewhere in the image, so that it can be pasted or painted out
    scorer: str | None = None  # that measures the same, also in an edited image


@dataclass(frozen=True, kw_only=True)
class Modality(Entry):
    nouns: Nouns = field(default_factory=Nouns)
    # Those that fit it, of the scorers and the edits that are `specialised`. The others fit every modality.
    scorers: tuple[str, ...] = ()
    edits: tuple[str, ...] = ()
    acquisition: tuple[str, ...] = _USUAL_CHANGES  # the edits of its stress test, the likeliest to matter first
    harmless: str = "shift"  # the edit that they are set beside
    finds_outlines: bool = False  # whether the lesion finder can stand in for masks
    # How it is recognised.
    layouts: tuple[str, ...] = ()
    signs: str = ""  # a pattern for the names of the labels and the columns, in small letters
    dicom_codes: tuple[str, ...] = ()
    # Its vocabulary.
    caption: str = "a photo"  # of its usual image, to which a search adds "with" and the user's words
    vocabulary: tuple[str, ...] = _OF_COLOUR_IMAGES  # the names that a scan may suggest
    expected: Mapping[str, str] = field(default_factory=dict)  # what a cohort is described by: a pattern for the column
    columns: tuple[KnownColumn, ...] = ()
    classes: Mapping[str, str] = field(default_factory=dict)  # by code
    # The classes that are proposed together as the decision, under their joint name: a pattern for a code or a name.
    joint_classes: Mapping[str, str] = field(default_factory=dict)


_OF_PATIENTS = Nouns(subject="patient", group="patient", decision="diagnosis", harmed="patients")
_AGE_AND_SEX = {"age": r"(?<![a-z])age", "sex": "sex|gender"}
_COLOUR_SCORERS, _COLOUR_EDITS = ("hue_variance", "color_volume", "patch_area"), ("colour_variety", "colour_balance")

MODALITIES = MethodTable(
    "modality",
    Modality(
        name="dermoscopy",
        title="Dermoscopy",
        description="Skin lesions through a dermatoscope.",
        nouns=Nouns("lesion", "clinical", "lesion", "lesion or patient", "diagnosis", "patients"),
        scorers=(
            *("asymmetry", "border_segments", "clinical_color_count", "abcd_score", "structures"),
            *("color_count", "relaxed_color_count", "ita", "skin_color", *_COLOUR_SCORERS),
        ),
        edits=("skin_tone", "hair", "ink", "ruler", *_COLOUR_EDITS),
        acquisition=(*_USUAL_CHANGES, "dark_corners", "hair", "ink", "ruler"),
        harmless="mirror",
        caption="a close-up photo of a mole on skin",
        vocabulary=(
            *("hair", "a ruler", "purple ink marks", "air bubbles", "a coloured sticker", "a piece of tape", "gel"),
            *("blood", "blood vessels", "scales and crust", "skin folds", "freckles", *_OF_COLOUR_IMAGES),
        ),
        finds_outlines=True,
        expected=_AGE_AND_SEX | {"skin type": "fitzpatrick|skin.?type"},
        layouts=("ham10000",),
        # ISIC 2024, whose columns start with tbp_lv, is cut from photographs of the whole body.
        signs=r"^(?!.*tbp_lv).*(melanoma|na?ev(us|i)\b|keratosis|basal.cell|\b(mel|nv|bkl|akiec)\b|\bisic_\d)",
        dicom_codes=("DMS",),
        columns=(
            KnownColumn(r"fitzpatrick.*|skin.?type", of_patient=True, subgroup=True),
            KnownColumn(r"locali[sz]ation|anatom.?site.*", "Body site", of_patient=True, subgroup=True),
            KnownColumn(r"dx.?type|diagnosis.?confirm.?type", "Way of diagnosis", of_patient=True, case_mix=True),
            KnownColumn(r"patch.?(share|area)|patches", artefact=True, scorer="patch_area"),
            KnownColumn(r"rulers?|ink|hair|gel.*|markers?", artefact=True),
        ),
        classes={
            "akiec": "Actinic keratosis",
            "ak": "Actinic keratosis",
            "bcc": "Basal cell carcinoma",
            "bkl": "Benign keratosis",
            "df": "Dermatofibroma",
            "mel": "Melanoma",
            "nv": "Nevus",
            "scc": "Squamous cell carcinoma",
            "vasc": "Vascular lesion",
        },
        joint_classes={
            "malignant": r"akiec|ak|bcc|mel|scc|malignant|actinic keratos[ie]s|bowen'?s? disease"
            r"|(malignant |invasive )?(melanoma|(basal|squamous) cell carcinoma)( in situ| invasive| metastasis)?"
        },
    ),
    Modality(
        name="radiograph",
        title="Radiographs",
        description="X-ray images of any kind.",
        nouns=_OF_PATIENTS,
        expected=_AGE_AND_SEX,
        signs=r"pneumo(nia|thorax)|effusion|atelectasis|cardiomegaly|no.finding|tuberculosis|view.?position|bi.?rads",
        caption="an x-ray image",
        vocabulary=(
            *("tubes and wires", "a chest drain", "a pacemaker", "surgical clips", "a letter marker", "jewellery"),
            *("metal implants", "black borders", "breast shadows", "a rotated patient", *_OF_ANY_IMAGE),
        ),
        edits=("windowing", "text", "borders"),
        acquisition=(*_USUAL_CHANGES, "windowing", "text", "borders"),
        dicom_codes=("CR", "DX", "MG", "RG", "RF", "XA", "PX", "IO", "CT"),
        columns=(
            KnownColumn(r"view(.?position)?|ap.?pa", "View position", subgroup=True),
            KnownColumn(
                r"follow.?up.?(#|no|number)", "Number of earlier films", of_patient=True, subgroup=True, case_mix=True
            ),
            KnownColumn(r"kvp", "Tube voltage (kVp)"),
            KnownColumn(r"exposure_mas", "Exposure (mAs)"),
            KnownColumn(r"exposure_time_ms", "Exposure time (ms)"),
            KnownColumn(r"tube_current_ma", "Tube current (mA)"),
            KnownColumn(r"modality|detector_type|photometric.*|(source_distance|pixel_spacing|slice_thickness)_mm"),
            KnownColumn(r"drains?|tubes?", artefact=True),
            # NIH's header has commas in two names, which makes four columns of them.
            KnownColumn(r"originalimagepixelspacing\[x", "Pixel spacing"),
            KnownColumn(r"y\]", "Vertical pixel spacing"),
            KnownColumn(r"originalimage\[width", "Original width"),
            KnownColumn(r"height\]", "Original height"),
        ),
    ),
    Modality(
        name="medical",
        title="Other medical images",
        description="Such as clinical photographs, MRI or slides.",
        nouns=_OF_PATIENTS,
        expected=_AGE_AND_SEX,
        scorers=_COLOUR_SCORERS,
        edits=_COLOUR_EDITS,
        caption="a medical image",
        signs=r"tbp_lv",
        columns=(
            KnownColumn(r"(patient.?)?age(.?(approx\w*|years))?", "Age", of_patient=True, subgroup=True),
            KnownColumn(r"(patient.?)?(sex|gender)", "Sex", of_patient=True, subgroup=True),
            KnownColumn(r"race|ethnicity|insurance", of_patient=True, subgroup=True),
        ),
    ),
    Modality(
        name="other",
        title="Other images",
        description="Of anything else.",
        scorers=_COLOUR_SCORERS,
        edits=_COLOUR_EDITS,
        layouts=("cub", "coco"),
        columns=(
            KnownColumn(
                r"site|hospital|clinic|cent(re|er)|dataset|source|scanner|device|camera|manufacturer.*", subgroup=True
            ),
        ),
    ),
)
ANY = MODALITIES["other"]  # stands in while a study's is unknown


def by_layout(layouts: Collection[str | None]) -> Modality | None:
    return next((modality for modality in MODALITIES.values() if set(modality.layouts) & set(layouts)), None)


def by_names(names: Collection[str]) -> Modality | None:
    text = " ".join(" ".join(names).lower().split())
    return next((found for found in MODALITIES.values() if found.signs and re.search(found.signs, text)), None)


def by_dicom(codes: Collection[str]) -> Modality | None:
    fitting = (modality for modality in MODALITIES.values() if set(codes) <= set(modality.dicom_codes))
    return next(fitting, MODALITIES["medical"]) if len(codes) else None


# The vocabulary of every modality is searched: a name means the same in each, and many studies have none set.
def known_column(name: str) -> KnownColumn | None:
    columns = (column for modality in MODALITIES.values() for column in modality.columns)
    return next((known for known in columns if re.fullmatch(known.pattern, name.lower().removeprefix("dicom_"))), None)


def class_titles(codes: Collection[str]) -> dict[str, str]:
    titles = {code: code.replace("_", " ") for code in codes if "_" in code}
    for modality in MODALITIES.values():
        known = {code: modality.classes[code.lower()] for code in codes if code.lower() in modality.classes}
        if len(known) > 1:  # one code alone, such as 'df', could mean anything
            titles |= known
    return titles


def joint_class(titles: Mapping[str, str]) -> tuple[str, list[str]] | None:
    """Such as 'malignant', with those of these classes that it joins. Each is known by its code or by its title."""
    for modality in MODALITIES.values():
        for name, pattern in modality.joint_classes.items():
            spellings = {
                code: (re.sub(r"[\s_-]+", " ", text.lower()) for text in (code, titles[code])) for code in titles
            }
            if joined := [
                code for code, texts in spellings.items() if any(re.fullmatch(pattern, text) for text in texts)
            ]:
                return name, joined
    return None
