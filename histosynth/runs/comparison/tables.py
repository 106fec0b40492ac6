"""A comparison as text and as a spreadsheet."""

from histosynth.runs.comparison.groups import Group, varying_settings

_PRINTED_SCORES = 7


def as_text(groups: list[Group]) -> str:
    """One table for each group, with its leading scores."""
    blocks = []
    for group in groups:
        names = group.score_names[:_PRINTED_SCORES]
        rows = [["run", "recipe", *names, "state"]] + [
            [
                run.name,
                str(run.settings.get("recipe") or ""),
                *(f"{run.scores[name]:.4f}" if name in run.scores else "" for name in names),
                "; ".join([run.state, *run.notes, *filter(None, [run.protocol.get("notice")])]),
            ]
            for run in group.runs
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        differences = "; ".join(f"{key}: {fact}" for key, fact in group.differences.items())
        lines = [group.title + (f" (not comparable with the other tables: {differences})" if differences else "")]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        blocks.append("\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines))
    return "\n\n".join(blocks)


def as_rows(groups: list[Group]) -> list[list[object]]:
    """A header and one row for each run: its scores with their intervals, and the settings that differ."""
    runs = [run for group in groups for run in group.runs]
    flags = varying_settings(runs)
    records: list[dict[str, object]] = [
        {
            "run": run.name,
            "protocol_group": number if group.protocol else None,
            "state": run.state,
            "notes": "; ".join([*run.notes, *filter(None, [run.protocol.get("notice")])]),
            "steps": run.step,
            "training_seconds": run.seconds,
            **run.scores,
            **{
                f"{n}_{end}": x
                for n, ends in run.intervals.items()
                for end, x in zip(("low", "high"), ends, strict=True)
            },
            **{flag: run.settings.get(flag) for flag in flags},
        }
        for number, group in enumerate(groups, 1)
        for run in group.runs
    ]
    columns = sorted(dict.fromkeys(name for record in records for name in record), key=set(flags).__contains__)
    return [[*columns], *([record.get(name) for name in columns] for record in records)]
