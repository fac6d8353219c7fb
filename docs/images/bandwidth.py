"""Draws bandwidth.png from the allreduce tables of performance.md. It needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).parent
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20}

#: Each section's contenders, and the column that has their times.
SECTIONS = {
    "Allreduce on NCCL": {"ours": 2, "raw NCCL": 3, "torch": 5},
    "Allreduce on the CPU": {"ours, shared memory": 2, "ours, TCP": 5, "Gloo": 3},
}


def table(page: str, section: str, ranks: int) -> list[list[str]]:
    text = page.split(f"## {section}\n")[1].split("\n## ")[0]
    rows = [line for line in text.splitlines() if line.startswith(f"| {ranks} |")]
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in rows]


def main() -> None:
    page = (HERE.parent / "performance.md").read_text(encoding="utf-8")
    figure, grid = plt.subplots(2, 2, figsize=(10, 6.5), layout="constrained")
    for plots, (section, contenders) in zip(grid, SECTIONS.items(), strict=True):
        for plot, ranks in zip(plots, (2, 4), strict=True):
            rows = table(page, section, ranks)[1:]
            sizes = [int(row[1].split()[0]) * UNITS[row[1].split()[1]] for row in rows]
            for (name, column), style in zip(contenders.items(), ("o-", "x--", "+:"), strict=True):
                millis = [float(row[column].split()[0]) for row in rows]
                speeds = [size / time / 1e6 for size, time in zip(sizes, millis, strict=True)]
                plot.semilogx(sizes, speeds, style, label=name)
            plot.set_xticks(sizes, [row[1] for row in rows], fontsize=8)
            plot.minorticks_off()
            plot.set(title=f"{section}, {ranks} ranks", ylabel="size / time, GB/s", ylim=(0, None))
            plot.legend()
    figure.savefig(HERE / "bandwidth.png", dpi=80)


if __name__ == "__main__":
    main()
