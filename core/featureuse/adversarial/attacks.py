"""The attacks. Each works on a batch, and spends no passes on the images that are done."""

import numpy as np
import torch

from featureuse.adversarial.goal import Goal, Tensor, lengths, per_image

SURE = 5  # logits past the boundary, where PGD stops
CANDIDATES = 10  # classes whose boundary DeepFool considers


def _slope(values: Tensor, pixels: Tensor, keep: bool = False) -> Tensor:
    return torch.autograd.grad(values.sum(), pixels, retain_graph=keep)[0]


def fgsm(goal: Goal, pixels: Tensor, limit: float) -> Tensor:
    pixels = pixels.detach().requires_grad_()
    return pixels - limit * _slope(goal.loss(goal.model(pixels)), pixels).sign()


def pgd(goal: Goal, pixels: Tensor, limit: float, steps: int = 20) -> Tensor:
    low, high = (pixels - limit).clamp(min=0), (pixels + limit).clamp(max=1)
    images, active = pixels.clone(), torch.arange(len(pixels))
    for _ in range(steps):
        current = images[active].requires_grad_()
        logits = goal.model(current)
        going = goal[active].shortfall(logits) > -SURE
        if not going.any():
            break
        moved = current.detach() - limit / 4 * _slope(goal[active].loss(logits), current).sign()
        active = active[going]
        images[active] = moved[going].clamp(low[active], high[active])
    return images


def deepfool(goal: Goal, pixels: Tensor, _: float, overshoot: float = 0.02, steps: int = 50) -> Tensor:
    """Targeted, it crosses the boundary between the target and whichever class leads."""
    total, active = torch.zeros_like(pixels), torch.arange(len(pixels))
    for _step in range(steps):
        current = (pixels[active] + (1 + overshoot) * total[active]).clamp(0, 1).requires_grad_()
        logits, own = goal.model(current), goal[active]
        going = own.shortfall(logits) >= 0
        if not going.any():
            break
        others = logits.scatter(1, own.classes[:, None], -torch.inf)
        rivals = others.topk(1 if goal.targeted else min(CANDIDATES, logits.shape[1] - 1)).values
        gaps = (rivals - logits.gather(1, own.classes[:, None])) * (1 if goal.targeted else -1)
        step, nearest = torch.zeros_like(current), torch.full((len(active),), torch.inf, dtype=pixels.dtype)
        for gap in gaps.T:
            slope = _slope(gap, current, keep=True)
            slope = slope * ~(((current <= 0) & (slope > 0)) | ((current >= 1) & (slope < 0)))  # these cannot move
            distance = gap.detach() / lengths(slope)
            closer = distance < nearest
            step[closer] = -(slope * per_image((distance + 1e-5) / lengths(slope), slope))[closer]
            nearest[closer] = distance[closer]
        going &= nearest.isfinite()
        active = active[going]
        total[active] += step[going]
    return (pixels + (1 + overshoot) * total).clamp(0, 1)


class _Search:
    """Each image's weight of the loss against the length, by bisection, and the shortest success so far."""

    def __init__(self, goal: Goal, pixels: Tensor, start: Tensor) -> None:
        self.goal, self.pixels, self.best = goal, pixels, start.clone()
        shortfall = goal.shortfall(goal.model(start := start.detach().requires_grad_()))
        steepness, moved = lengths(_slope(shortfall, start)).clamp(min=1e-6), lengths(self.best - pixels)
        self.shortest = moved.where(shortfall < 0, torch.inf)
        # What a linear model would need. Starting there suits every model and size of image.
        self.reach = (moved + shortfall.detach().relu() / steepness).clamp(1e-4, pixels[0].numel() ** 0.5)
        self.weight = 4 * self.reach / steepness
        self._low, self._high = torch.zeros_like(self.weight), torch.full_like(self.weight, torch.inf)
        self._met = torch.zeros(len(pixels), dtype=torch.bool)

    def note(self, images: Tensor, logits: Tensor) -> None:
        met, length = self.goal.shortfall(logits) < -1e-4, lengths(images.detach() - self.pixels)
        better = met & (length < self.shortest)
        self.best[better], self.shortest[better] = images.detach()[better], length[better]
        self._met |= met

    def next_weight(self) -> None:
        self._high, self._low = self.weight.where(self._met, self._high), self.weight.where(~self._met, self._low)
        self.weight = ((self._low + self._high) / 2).where(self._high.isfinite(), self.weight * 10)
        self.reach = self.shortest.where(self.shortest.isfinite(), 2 * self.reach)
        self._met[:] = False

    def shortened(self, halvings: int = 6) -> Tensor:
        """Back along the line to the original, as far as it still succeeds."""
        changes, enough = self.best - self.pixels, torch.ones_like(self.weight)
        for halving in range(1, halvings + 1):
            less = enough - 0.5**halving
            with torch.no_grad():
                logits = self.goal.model(self.pixels + per_image(less, changes) * changes)
            enough = less.where(self.goal.shortfall(logits) < -1e-4, enough)
        return self.pixels + per_image(enough, changes) * changes


def carlini_wagner(
    goal: Goal, pixels: Tensor, limit: float, searches: int = 2, steps: int = 30, rate: float = 0.3
) -> Tensor:
    """It starts from DeepFool's answer, which saves the steps to the boundary and most of the search for a weight."""
    search = _Search(goal, pixels, deepfool(goal, pixels, limit))
    for _ in range(searches):
        start, change = ((2 * search.best - 1) * 0.999999).atanh(), torch.zeros_like(pixels, requires_grad=True)
        optimizer, scale = (
            torch.optim.Adam([change], betas=(0.7, 0.999)),
            per_image(search.reach, pixels) / pixels[0].numel() ** 0.5,
        )
        for step in range(steps):
            images = ((start + scale * change).tanh() + 1) / 2
            search.note(images, logits := goal.model(images))
            loss = (images - pixels).square().sum() + (search.weight * goal.shortfall(logits).clamp(min=-1e-3)).sum()
            change.grad, optimizer.param_groups[0]["lr"] = _slope(loss, change), rate * (1 - step / steps)
            optimizer.step()
        search.next_weight()
    return search.shortened()


def lbfgs(goal: Goal, pixels: Tensor, _: float, searches: int = 4, steps: int = 15) -> Tensor:
    from scipy.optimize import Bounds, minimize

    search = _Search(goal, pixels, pixels)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        images = torch.tensor(flat, dtype=pixels.dtype).view(pixels.shape).requires_grad_()
        search.note(images, logits := goal.model(images))
        loss = (images - pixels).square().sum() + (
            search.weight * torch.nn.functional.softplus(goal.loss(logits))
        ).sum()
        return loss.item(), _slope(loss, images).double().flatten().numpy()

    for _search in range(searches):
        minimize(
            objective,
            pixels.double().flatten().numpy(),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(0, 1),
            options={"maxiter": steps, "maxcor": 5},
        )
        search.next_weight()
    return search.shortened()


def one_pixel(goal: Goal, pixels: Tensor, limit: float, population: int = 40, generations: int = 15) -> Tensor:
    """Differential evolution over a position and a colour."""
    from scipy.optimize import differential_evolution

    channels, height, width = pixels.shape[1:]

    def recolored(image: Tensor, candidates: np.ndarray) -> Tensor:
        genes = torch.tensor(candidates.T, dtype=image.dtype)
        rows, columns = (
            (genes[:, 0] * height).long().clamp(max=height - 1),
            (genes[:, 1] * width).long().clamp(max=width - 1),
        )
        images, old = image.repeat(len(genes), 1, 1, 1), image[:, rows, columns].T
        images[torch.arange(len(genes)), :, rows, columns] = ((genes[:, 2:] * 255).round() / 255).clamp(
            old - limit, old + limit
        )
        return images

    def evolve(index: int) -> Tensor:
        def shortfalls(candidates: np.ndarray) -> np.ndarray:
            with torch.no_grad():
                logits = torch.cat([goal.model(part) for part in recolored(pixels[index], candidates).split(8)])
            return goal[torch.full((len(logits),), index)].shortfall(logits).numpy()

        found = differential_evolution(
            shortfalls,
            [(0, 1)] * (2 + channels),
            strategy="rand1bin",
            maxiter=generations,
            popsize=population // (2 + channels),
            tol=0,
            seed=goal.seed,
            callback=lambda intermediate_result: intermediate_result.fun < 0,
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        return recolored(pixels[index], found.x[:, None])

    return torch.cat([evolve(index) for index in range(len(pixels))])
