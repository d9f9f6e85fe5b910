"""Compare the inner loops that tanjit emits for AArch64 with clang's, by llvm-mca.

Each inner loop of the vector IR is written out in C, with the same operations on the same vectors.
So this compares instruction selection, addressing and register allocation, and not vectorization.
It runs on any machine, and needs clang and llvm-mca of version 19 or later.
"""

import argparse
import os
import re
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

PRELUDE = """
typedef unsigned long u64; typedef long i64; typedef unsigned u32; typedef int i32;
typedef float f32; typedef double f64;
#define VECTOR(lane, name) typedef lane name __attribute__((vector_size(16), aligned(1)));
VECTOR(f32, f32x4) VECTOR(u32, u32x4) VECTOR(i32, i32x4)
VECTOR(f64, f64x2) VECTOR(u64, u64x2) VECTOR(i64, i64x2)
#define each(name) __builtin_elementwise_##name
#define shuffle __builtin_shufflevector
"""
RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
ROUNDINGS = {"even": "roundeven", "down": "floor", "up": "ceil", "zero": "trunc"}
# The words that each of the target's own shuffles picks.
PATTERNS = ["0145", "2367", "0415", "2637", "0246", "1357", "0426", "1537", "1234", "2345", "3456"]
# In these, a, b and c are the arguments, n is the immediate and p is the address.
TEMPLATES = {
    "add": "{a} + {b}",
    "sub": "{a} - {b}",
    "mul": "{a} * {b}",
    "muladd": "{a} * {b} + {c}",
    "div": "{a} / {b}",
    "neg": "-{a}",
    "and": "{a} & {b}",
    "andnot": "~{a} & {b}",
    "or": "{a} | {b}",
    "xor": "{a} ^ {b}",
    "select": "{a} & {b} | ~{a} & {c}",
    "abs": "each(abs)({a})",
    "sqrt": "each(sqrt)({a})",
    "minimum": "each(minimum)({a}, {b})",
    "maximum": "each(maximum)({a}, {b})",
    "fma(++)": "each(fma)({b}, {c}, {a})",
    "fma(+-)": "each(fma)(-{b}, {c}, {a})",
    "shiftby(left)": "{a} << {n}",
    "shiftby(logical)": "{a} >> {n}",
    "splat": "{a}[{n}] - ({unit}){{}}",
    "splatinteger": "{a} - ({unit}){{}}",
    "extend(4)": "__builtin_convertvector(shuffle(({narrow}){a}, ({narrow}){a}, 0, 1), {unit})",
    "anylane": "__builtin_reduce_max((u32x4){a})",
    "address": "{p}",
    "load(4)": "(f32x4){{*(f32 *){p}}}",
    "load(8)": "(f64x2){{*(f64 *){p}}}",
    "load(16)": "*(f32x4 *){p}",
    "store(16)": "*(f32x4 *){p} = {a}",
    **{f"compare({name})": f"{{a}} {sign} {{b}}" for name, sign in RELATIONS.items()},
    **{f"round({mode})": f"each({name})({{a}})" for mode, name in ROUNDINGS.items()},
    **{f"native({k})": f"shuffle({{a}}, {{b}}, {', '.join(w)})" for k, w in enumerate(PATTERNS)},
    "branch(ne)": "if ({a} != {b}) __builtin_trap()",
}
INSTRUCTION = re.compile(
    r"(?:(v\d+) = )?([^.]+)\.(\w+)(?: ((?:[^\[#L]|(?<=, )\[|(?<=\d )\[[^v\]]+\])*?))?"
    r"(?: \[(v[^\]]+)\])?(?: #(\d+)| L\d+)?"
)


class UnsupportedError(Exception):
    """The loop has something that is not written out in C, such as a scalar float."""


def names(text: str | None) -> list[str]:
    return re.findall(r"\[[^\]]+\]|[^, ]+", text or "")


class Translation:
    """One loop in C. Whatever it does not define comes from memory, and its results go there."""

    def __init__(self, lines: list[str]):
        self.types: dict[str, str] = {}
        self.outer: list[str] = []
        head = re.fullmatch(r"loop L\d+\((.*)\) from .* while (\w+) (\S+)", lines[0])
        tail = re.fullmatch(r".* = repeat L\d+\((.*)\)", lines[-1])
        assert head and tail
        parameters = names(head[1])
        self.body = [self.statement(line) for line in self.common(lines[1:-1])]
        bound = self.read(head[3], "i64")
        for parameter, value in zip(parameters, names(tail[1]), strict=True):
            kind = self.types.get(parameter, "u32x4")
            self.read(parameter, kind)
            self.body.append(f"{kind} next_{parameter} = {self.read(value, kind)};")
        self.body += [f"{name} = next_{name};" for name in parameters]
        self.test = f"(i64){parameters[0]} {RELATIONS[head[2].lower()]} {bound}"
        self.parameters = parameters

    def common(self, lines: list[str]) -> Iterator[str]:
        """The lines without their rare code, which becomes a trap."""
        rest = iter(lines)
        for line in rest:
            if jump := re.fullmatch(r"jump (L\d+)\((.*)\)", line):
                if not next(rest).endswith("rarely"):
                    raise UnsupportedError
                join = next(line for line in rest if line.startswith(f"{jump[1]}("))
                for name, value in zip(re.findall(r"v\d+", join), names(jump[2]), strict=True):
                    yield f"{name} = or.u32x4 {value}, 0x0"
            else:
                yield line

    def read(self, name: str, kind: str) -> str:
        if name.startswith("["):
            return f"({kind})(u32x4){{{', '.join('0x' + w for w in names(name[1:-1]))}}}"
        if name.startswith("0x"):
            return f"({kind})(u64x2){{{name}, {name}}}"
        if name.startswith("v") and name not in self.types:
            self.types[name] = "u32x4" if "x" in kind else "u64"
            self.outer.append(name)
        return f"(({kind}){name})"

    def statement(self, line: str) -> str:
        match = INSTRUCTION.fullmatch(line)
        if not match or match[2] not in TEMPLATES:
            raise UnsupportedError
        output, op, unit, arguments, address, immediate = match.groups()
        if unit in ("f32", "f64") or ("x" not in unit and op.startswith(("load", "extend"))):
            raise UnsupportedError
        kind = "u32x4" if op in ("and", "andnot", "or", "xor", "select") and "x" in unit else unit
        kind = unit.split("x")[0] if op == "splatinteger" else kind
        values = dict(zip("abc", (self.read(x, kind) for x in names(arguments)), strict=False))
        pointer = re.sub(r"v\d+", lambda name: self.read(name[0], "u64"), address or "")
        narrow = unit[0] + "32x4"
        text = TEMPLATES[op].format(
            **values, n=immediate or 0, p=f"({pointer})", unit=unit, narrow=narrow
        )
        if not output:
            return f"{text};"
        result = self.types[output] = "u32x4" if "x" in unit and op != "anylane" else "u64"
        return f"{result} {output} = ({result})({text});"

    def __str__(self) -> str:
        slots = {name: f"*({self.types[name]} *)&slots[{k}]" for k, name in enumerate(self.outer)}
        before = [f"{self.types[name]} {name} = {slot};" for name, slot in slots.items()]
        after = [f"{slots[name]} = {name};" for name in self.parameters]
        loop = ["do {", *self.body, f"}} while ({self.test});"]
        return "\n".join([PRELUDE, "void loop(u32x4 *slots) {", *before, *loop, *after, "}"])


def run(command: list[str], text: str = "") -> str:
    environment = {**os.environ, "TANJIT_ISA": "neon"}
    return subprocess.check_output(command, input=text, text=True, env=environment)


def ir_loops(function: str) -> Iterator[list[str]]:
    """The counted loops that hold no other."""
    lines, start = [line.strip() for line in function.splitlines()], None
    for at, line in enumerate(lines):
        if line.startswith("loop "):
            start = at if " while " in line else None
        elif " = repeat " in line and start is not None:
            yield lines[start : at + 1]
            start = None


def machine_loops(function: str) -> Iterator[list[str]]:
    """The same loops in a listing, with one label for every address."""
    lines = {
        int(at, 16): text for at, text in re.findall(r"^ *(\w+)  (.*)", function, re.MULTILINE)
    }
    latest = -1
    for end, text in lines.items():
        if (edge := re.fullmatch(r"b\.[lg]t (\w+)", text)) and (start := int(edge[1], 16)) <= end:
            if start > latest and start % 32 == 0:
                yield [re.sub(r" 0x\w+$", " L", lines[at]) for at in range(start, end + 4, 4)]
            latest = end


def clang_loop(source: str, options: argparse.Namespace) -> list[str]:
    flags = ["-O3", "-march=armv8-a", "-ffp-contract=off", "-fno-math-errno", "-fno-unroll-loops"]
    target = ["--target=aarch64-linux-gnu", f"-mtune={options.cpu}"]
    listing = run(
        [f"clang{options.suffix}", *target, *flags, "-w", "-S", "-o-", "-xc", "-"], source
    )
    loop = re.search(
        r"^(\.LBB\w+):.*Inner Loop Header.*?\n((?:.*\n)*?.*\t\1\n)", listing, re.MULTILINE
    )
    assert loop, listing
    return [line.strip() for line in loop[2].splitlines() if re.match(r"\t\w", line)]


def cycles(loop: list[str], options: argparse.Namespace) -> float:
    command = [f"llvm-mca{options.suffix}", "-mtriple=aarch64", f"-mcpu={options.cpu}"]
    report = run([*command, "-iterations=200", "-all-views=0", "-summary-view"], "\n".join(loop))
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / 200


def compare(program: Path, options: argparse.Namespace) -> None:
    explain = [options.binary, "explain", str(program), "--stage"]
    functions = (re.split(r"\n(?=\S+:\n)", run([*explain, stage])) for stage in ("ir", "asm"))
    rows, left_out = [], 0
    for ir, listing in zip(*functions, strict=True):
        for lines, ours in zip(ir_loops(ir), machine_loops(listing), strict=True):
            try:
                theirs = clang_loop(str(Translation(lines)), options)
            except UnsupportedError:
                left_out += 1
                continue
            rows.append((len(ours), cycles(ours, options), cycles(theirs, options)))
            if options.above and rows[-1][1] > options.above * rows[-1][2]:
                print(f"{rows[-1][1:]} cycles:", *ours, "clang:", *theirs, sep="\n  ")
    ratios = [ours / theirs for _, ours, theirs in rows]
    _, ours_longest, theirs_longest = max(rows)
    print(
        f"| {program.parent.name} | {len(rows)} of {len(rows) + left_out}"
        f" | {ours_longest:.1f} / {theirs_longest:.1f}"
        f" | {statistics.geometric_mean(ratios):.2f} | {max(ratios):.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", type=Path, help="StableHLO, each in its own folder")
    parser.add_argument("--binary", default="target/release/tanjit")
    parser.add_argument("--cpu", default="neoverse-v2")
    parser.add_argument("--suffix", default="", help="of the LLVM tools, such as -22")
    parser.add_argument("--above", type=float, help="list the loops whose ratio is above this")
    options = parser.parse_args()
    print("| program | loops compared | longest: cycles, tanjit / clang | mean ratio | worst |")
    print("| --- | --- | --- | --- | --- |")
    for program in options.programs:
        compare(program, options)


if __name__ == "__main__":
    main()
