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
_NOTABLE_SHARE = 0.25


def metric_text(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    return percent(value, "+") if name == "bias" else f"{value:.1f} dB" if name == "psnr" else f"{value:.4g}"


def summary(figures: dict[str, Any]) -> str:
    lines = [f"{figures['verdict'].upper()}: {figures['candidate']} against {figures['reference']}"]
    lines += [f"  {reason}" for reason in figures["reasons"]]
    lines += _explanation(figures)
    worst = next(iter(figures["objects"]), None)
    if figures["verdict"] == "fail" and worst and worst["share"] > _NOTABLE_SHARE and not figures["causes"]:
        lines.append(f"  {worst['share']:.0%} of the error is on '{worst['name']}'.")
    lines.append(
        ", ".join(f"{METRICS[name]} {metric_text(name, value)}" for name, value in figures["metrics"].items())
    )
    mean, tile, pixel = (percent(figures["detectable"][name]) for name in ("mean", "tile", "pixel"))
    lines.append(f"Smallest detectable bias: {mean} in the mean, {tile} in a tile, {pixel} in a pixel")
    return "\n".join(lines + [f"Note: {note}" for note in figures["notes"]])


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
