"""The figures of a comparison as text, for the terminal and the report."""

from typing import Any

from pathtracer.comparison.verdict.judgement import percent

METRICS = {
    "bias": "Bias",
    "rmse": "RMSE",
    "relative_mse": "Relative MSE",
    "psnr": "PSNR",
    "ssim": "SSIM",
    "flip": "FLIP",
}
_NOTABLE_SHARE, _NOTABLE_ERROR = 0.25, 0.005


def metric_text(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    return percent(value, "+") if name == "bias" else f"{value:.1f} dB" if name == "psnr" else f"{value:.4g}"


def summary(figures: dict[str, Any]) -> str:
    lines = [f"{figures['verdict'].upper()}: {figures['candidate']} against {figures['reference']}"]
    lines += [f"  {reason}" for reason in figures["reasons"]]
    lines += _explanation(figures) + _conventions(figures)
    worst = next(iter(figures["objects"]), None)
    if figures["verdict"] == "fail" and worst and worst["share"] > _NOTABLE_SHARE and not figures["causes"]:
        lines.append(f"  {worst['share']:.0%} of the error is on '{worst['name']}'.")
    lines.append(
        ", ".join(f"{METRICS[name]} {metric_text(name, value)}" for name, value in figures["metrics"].items())
    )
    mean, tile, pixel = (percent(figures["detectable"][name]) for name in ("mean", "tile", "pixel"))
    lines.append(f"Smallest detectable bias: {mean} in the mean, {tile} in a tile, {pixel} in a pixel")
    return "\n".join(lines + [f"Note: {note}" for note in figures["notes"]])


def _conventions(figures: dict[str, Any]) -> list[str]:
    notable = [
        each
        for each in figures["conventions"]
        if (each["error"] or 0) > _NOTABLE_ERROR or not each["permitted"] or each["kind"] == "background"
    ]
    if not notable:
        return []
    lines = [
        f"Conventions of '{figures['engine']}', with how far each moves the objects, in the mean and in a pixel:"
    ]
    for each in notable:
        figure = f"{each['bias']:+6.1%} {each['error']:6.1%}" if each["error"] is not None else " " * 13
        lines.append(
            f"  {figure}  {each['kind']}{' (not permitted)' * (not each['permitted'])}: {each['description']}"
        )
    rest = len(figures["conventions"]) - len(notable)
    return lines + [f"  {rest} more are in the report and the JSON."] * bool(rest)


def _explanation(figures: dict[str, Any]) -> list[str]:
    if figures["ladder"]:
        return ["Share of the raster's error:", *(f"  {_step_text(step)}" for step in figures["ladder"])]
    lines = ["Likely causes, with their share of the error:"] * bool(figures["causes"])
    lines += [
        f"  {cause['explained']:4.0%}  {cause['kind']}{' (not sure)' * (not cause['sure'])}: {cause['description']}"
        for cause in figures["causes"]
    ]
    return lines + [f"  {figures['remainder']}"] * bool(figures["remainder"])


def _step_text(step: dict[str, Any]) -> str:
    if step["share"] is None:
        return f"   -  {step['description']}"
    return f"{round(100 * step['share']):3}%  {step['description']} (+-{step['share_error']:.1%})"
