"""The right output is read, activated once, and can be explained."""

import json

import numpy as np
import onnx
import pytest
import timm
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

import featureuse
from featureuse.explain import saliency
from featureuse.models import loaders
from featureuse.models import onnx as graphs
from featureuse.models.network import Network, propose
from featureuse.models.spec import NetworkSpec, Preprocessing

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")
IMAGES = (np.random.default_rng(0).random((4, 1, 1, 3)) * np.full((4, 8, 8, 3), 255)).astype(np.uint8)
COLORS = IMAGES[:, 0, 0].astype(float)
WEIGHT = np.float32([[0.02, 0], [0, -0.01], [-0.02, 0.01]])
PLAIN = {"size": 8, "mean": 0, "std": 1}


def graph(path, outputs, metadata=None, shape=("n", 8, 8, 3), **saving):
    nodes = [
        helper.make_node("ReduceMean", ["x"], ["a"], axes=[1, 2], keepdims=0),
        helper.make_node("MatMul", ["a", "w"], ["b"]),
        helper.make_node("Sigmoid", ["b"], ["squashed"]),
        helper.make_node("Identity", ["squashed"], ["c"]),
        helper.make_node("ArgMax", ["b"], ["label"], axis=1, keepdims=0),
    ]
    kinds = {"label": (TensorProto.INT64, ["n"]), "a": (TensorProto.FLOAT, ["n", 3])}
    ends = [helper.make_tensor_value_info(name, *kinds.get(name, (TensorProto.FLOAT, ["n", 2]))) for name in outputs]
    start = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    body = helper.make_graph(nodes, "g", [start], ends, [numpy_helper.from_array(WEIGHT, "w")])
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path, **saving)
    return path


def scores(model, **options):
    return featureuse.predict(model, IMAGES, **options).drop(columns="id").to_numpy()


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def test_keras_pixels(tmp_path):
    file = graph(tmp_path / "m.onnx", ["b"])
    caffe = (COLORS[:, ::-1] - [103.939, 116.779, 123.68]) @ WEIGHT
    np.testing.assert_allclose(scores(file, pixel_format="bgr255", activation="none"), caffe, atol=1e-5)
    np.testing.assert_allclose(scores(file, pixel_format="rgb255", activation="none"), COLORS @ WEIGHT, atol=1e-5)


@pytest.mark.parametrize("activation", [None, "sigmoid", "none"])
def test_a_graph_that_ends_in_a_sigmoid_gets_no_second(tmp_path, activation):
    found = scores(graph(tmp_path / "m.onnx", ["c"]), pixel_format="rgb255", activation=activation)
    np.testing.assert_allclose(found, sigmoid(COLORS @ WEIGHT), atol=1e-6)


@pytest.mark.parametrize("traced", [False, True])
def test_a_modules_sigmoid_is_told_from_logits_that_lie_between_0_and_1(tmp_path, traced):
    net = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Sigmoid(), nn.Linear(3, 1, bias=False))
    nn.init.constant_(net[3].weight, 0.2)
    for model in (net, nn.Sequential(net, nn.Sigmoid(), nn.Flatten(0))):
        torch.jit.trace(model, torch.zeros(2, 3, 8, 8)).save(tmp_path / "m.pt")
        found = scores(tmp_path / "m.pt" if traced else model, trust=True, **PLAIN)
        np.testing.assert_allclose(found[:, 0], sigmoid(0.2 * sigmoid(COLORS / 255).sum(axis=1)), atol=1e-6)


def test_the_scores_are_found_among_a_label_and_an_embedding(tmp_path):
    file = graph(tmp_path / "m.onnx", ["label", "a", "b"])
    with pytest.warns(featureuse.AuditWarning, match="'b' is taken"):
        np.testing.assert_allclose(scores(file, activation="none", **PLAIN), COLORS / 255 @ WEIGHT, atol=1e-6)
    assert scores(file, classes=["r", "g", "b"], **PLAIN).shape == (4, 3)


@pytest.mark.parametrize("names", ["{0: 'x', 1: 'y'}", '["x", "y"]', "x,y", '{"y": 1, "x": 0}'])
def test_a_graphs_metadata_names_its_classes_and_size(tmp_path, names):
    file = graph(tmp_path / "m.onnx", ["b"], {"names": names, "imgsz": "[16, 24]"}, ("n", "h", "w", 3))
    found = propose(str(file))
    assert (found.classes, found.spec.preprocessing.size, "size" in found.guessed) == (("x", "y"), (16, 24), False)


def test_external_weights_count_whatever_their_name(tmp_path):
    file = graph(tmp_path / "m.onnx", ["b"], save_as_external_data=True, location="other.bin", size_threshold=0)
    assert propose(str(file)).spec.contents() == [file, tmp_path / "other.bin"]


def test_a_graph_takes_every_core_where_batches_come_one_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(graphs, "cores", lambda: 3)
    session = graphs.Session(propose(str(graph(tmp_path / "m.onnx", ["b"]))).spec)
    threads = [session._on(torch.device(name)).get_session_options().intra_op_num_threads for name in ("cpu", "mps")]
    assert threads == [1, 3]


class WithConstants(nn.Module):
    def forward(self, pixels):
        return pixels.mean((2, 3)) * torch.tensor([1.0, 2.0, 3.0]) + torch.ones(3, device=pixels.device)


def test_an_exported_graph_moves_with_its_constants(tmp_path):
    torch.export.save(torch.export.export(WithConstants(), (torch.zeros(2, 3, 8, 8),)), tmp_path / "m.pt2")
    module = loaders.exported(NetworkSpec(weights=str(tmp_path / "m.pt2"))).to("meta")
    assert module(torch.zeros(3, 3, 8, 8, device="meta")).shape == (3, 3)


@pytest.mark.parametrize(("target", "named"), [(None, "healthy"), ("healthy", "healthy"), ("not sick", "healthy")])
def test_a_single_logit_is_explained_for_its_negative_class(target, named):
    net = nn.Sequential(nn.Conv2d(3, 1, 4, 4, bias=False), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    net.append(nn.Linear(1, 1, bias=False))
    nn.init.constant_(net[0].weight, 0.1)
    nn.init.constant_(net[4].weight, -5)
    image = np.zeros((1, 32, 32, 3), np.uint8)
    image[:, :8, :8] = 255
    methods = ["gradcam", "lrp", "occlusion"]
    found = featureuse.saliency(net, image, size=32, classes=["healthy", "sick"], target=target, methods=methods)
    assert (found.targets, found.outputs[0] > 0) == ([named], True)
    for heat in found.maps.values():
        assert heat[0, :8, :8].sum() > heat.sum() / 2 > 0


@torch.no_grad()
def blue_finder():
    """A transformer whose class token averages how blue the other tokens are, in its last block."""
    net = timm.create_model("test_vit", num_classes=2, img_size=(32, 48), patch_size=8, depth=2).eval()
    for name, parameter in net.named_parameters():
        parameter.fill_("norm" in name and name.endswith("weight"))
    embedding, attention = net.patch_embed.proj, net.blocks[-1].attn
    embedding.weight[0] = torch.tensor([-1, -1, 2])[:, None, None] / 64
    embedding.bias[1:3] = net.cls_token[0, 0, 1:3] = torch.tensor([5.0, -5])  # or normalising would hide how blue
    attention.qkv.weight[2 * net.embed_dim, 0] = attention.proj.weight[0, 0] = net.head.weight[1, 0] = 1
    return net


def test_a_transformers_gradcam_points_at_the_patch_that_it_responds_to():
    torch.manual_seed(0)
    pixels, patched = torch.rand(100, 3, 32, 48) / 2, torch.zeros(100, 32, 48, dtype=torch.bool)
    for place in patched:
        top, left = torch.randint(22, ()), torch.randint(38, ())
        place[top : top + 10, left : left + 10] = True
    pixels[:, 2][patched] = 1
    recipe = Preprocessing(size=(32, 48), mean=(0.25,) * 3, std=(0.25,) * 3)
    heat = saliency.maps(Network(blue_finder(), NetworkSpec(weights="", preprocessing=recipe)), pixels, 1, "gradcam")
    hits = patched.flatten(1)[torch.arange(100), heat.reshape(100, -1).argmax(axis=1)]
    assert hits.float().mean() >= 0.6  # by chance 0.07; a token's centre can lie beside the patch that it overlaps


@pytest.mark.parametrize("classes", [1, 3])
def test_a_final_squeeze_survives_a_batch_of_one(classes):
    class Squeezed(nn.Conv2d):
        def forward(self, pixels):
            return super().forward(pixels).mean((2, 3)).squeeze()

    model = Squeezed(3, classes, 1)
    alone = featureuse.predict(model, IMAGES[:1], **PLAIN).drop(columns="id").to_numpy()
    assert alone == pytest.approx(scores(model, **PLAIN)[:1], abs=1e-6)


@pytest.mark.parametrize(("last", "form"), [("Softmax", "QDQ"), ("Softmax", "QOperator"), ("Sigmoid", "QOperator")])
def test_a_quantised_graph_gets_no_second_activation(tmp_path, last, form):
    from onnxruntime import InferenceSession, quantization

    class Calibration(quantization.CalibrationDataReader):
        waiting = iter([{"x": np.float32(IMAGES / 255)}])

        def get_next(self):
            return next(self.waiting, None)

    model = onnx.load(graph(tmp_path / "float.onnx", ["c"]))
    model.graph.node[2].op_type = last
    del model.graph.node[4]
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(100 * WEIGHT, "w"))
    onnx.save(model, tmp_path / "float.onnx")
    file = tmp_path / "small.onnx"
    quantization.quantize_static(tmp_path / "float.onnx", file, Calibration(), quantization.QuantFormat[form])
    (own,) = InferenceSession(file).run(None, {"x": np.float32(IMAGES / 255)})
    assert scores(file, **PLAIN) == pytest.approx(own, abs=0.01)


def test_a_function_never_runs_on_an_accelerator(monkeypatch):
    monkeypatch.setattr("featureuse.models.devices.pick", lambda name: torch.device("meta"))  # which holds no values
    assert scores(lambda pixels: pixels.mean(axis=(1, 2)), size=8) == pytest.approx(COLORS)


def test_a_timm_folder_is_built_for_its_size_and_says_that_its_softmax_is_a_guess(tmp_path):
    model = timm.create_model("test_vit", num_classes=2, img_size=32)
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    config = json.loads((tmp_path / "config.json").read_bytes())
    config.pop("model_args", None)
    config["pretrained_cfg"]["input_size"] = [3, 32, 32]
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")
    with pytest.warns(featureuse.AuditWarning, match="softmax"):
        assert scores(tmp_path).shape == (4, 2)
