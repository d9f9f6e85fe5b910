"""Compare the example `gpt2` with PyTorch: its logits, time to first token, and tokens a second.

Needs `torch` and `transformers`. Both take the likeliest token each time, with a cache of keys and
values, in f32 and on the cores that this process may use. Exits with 1 if a logit is off by more
than 1e-3.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TOLERANCE = 1e-3
PROMPT = (
    "The lighthouse keeper climbed the stairs for the last time that winter, lit the lamp, and "
    "wrote in his book that the sea had been calm since"
)
CARGO = ["cargo", "run", "--quiet", "--release", "-p", "showcase", "--example", "gpt2", "--"]


def run_example(options: argparse.Namespace, threads: int) -> dict[str, Any]:
    """What the example records of its tokens, logits and times."""
    numpy: Any = importlib.import_module("numpy")
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "record.npz"
        command = [options.binary] if options.binary else CARGO
        flags = [f"--{name}={getattr(options, name)}" for name in ("model", "tokens", "repeat")]
        subprocess.run(
            [*command, *flags, "--temperature=0", f"--record={record}", "--", options.prompt],
            env=os.environ | {"TANJIT_THREADS": str(threads)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return dict(numpy.load(record))


def time_pytorch(model: Any, unread: Any, count: int) -> list[float]:
    """The time at which each token comes. This loop is faster than `generate`."""
    start, cache, times = time.perf_counter(), None, []
    for _ in range(count):
        output = model(unread, cache, use_cache=True, logits_to_keep=1)
        unread, cache = output[0].argmax(-1), output[1]
        times.append(time.perf_counter() - start)
    return times


def report(name: str, rounds: list[list[float]]) -> None:
    first = statistics.median(times[0] for times in rounds[1:])
    rate = statistics.median((len(times) - 1) / (times[-1] - times[0]) for times in rounds[1:])
    print(
        f"{name:8} first token after {1e3 * rounds[0][0]:.0f} ms in a new process and "
        f"{1e3 * first:.0f} ms later, then {rate:.1f} a second"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--repeat", type=int, default=6, help="rounds, the first of them cold")
    parser.add_argument("--binary", help="the example, if cargo is not to build it")
    options = parser.parse_args()
    if min(options.tokens, options.repeat) < 2:
        parser.error("a speed takes at least 2 tokens and 2 rounds")

    threads = len(os.sched_getaffinity(0))
    record = run_example(options, threads)
    torch: Any = importlib.import_module("torch")
    transformers: Any = importlib.import_module("transformers")
    torch.set_num_threads(threads)
    model = transformers.GPT2LMHeadModel.from_pretrained(options.model, dtype=torch.float32).eval()
    tokens, count = torch.tensor(record["tokens"].astype("int64"))[None], len(record["logits"])
    with torch.inference_mode():
        rounds = [time_pytorch(model, tokens[:, :-count], count) for _ in range(options.repeat)]
        expected = model(tokens[:, :-1]).logits[0, -count:].numpy()

    error = abs(record["logits"] - expected).max()
    print(f"{tokens.shape[1] - count} tokens given and {count} generated, on {threads} threads")
    print(f"the logits differ by {error:.1e} at most")
    if count > 1:
        report("tanjit", [list(record[f"seconds.{k}"]) for k in range(options.repeat)])
        report("PyTorch", rounds)
    sys.exit(0 if error <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
