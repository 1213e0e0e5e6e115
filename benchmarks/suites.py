"""The benchmark suites. Each takes the paths of the files in the `--tables` directory, and prints Markdown."""

import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from benchmarks.measure import (
    WORK_DIRECTORY,
    ProcessMeasurement,
    ensure_table,
    format_ratio,
    measure_peer,
    measure_process,
    measure_rsr,
    measure_script,
    print_header,
    print_row,
)
from benchmarks.shapes import LARGE_TABLE_NAMES, SHAPES, format_table_label
from rsr.base.options import BINNINGS
from rsr.roughsets.methods import METHODS
lazy from benchmarks import corners, databases, fast_paths, gate, select_accuracy, select_speed, sources

PEER_EQUIVALENT_OPTIONS = ("--bins", "none", "--keep-ids", "-d", "class")  # The peers do no preprocessing.
PYARROW_PARSE_SCRIPT = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"


def filter_by_prefix(paths: list[Path], *prefixes: str) -> list[Path]:
    """Return the `paths` whose file name starts with one of `prefixes`."""
    return [path for path in paths if path.name.startswith(prefixes)]


def print_peer_comparison(*labels: str, peer_run: ProcessMeasurement, rsr_run: ProcessMeasurement) -> None:
    """Print a row of `labels`, both measurements, the speedup of `rsr_run` over `peer_run`, and both result sizes."""
    result_sizes = f"{peer_run.result_size}, {rsr_run.result_size}"
    print_row(*labels, peer_run, rsr_run, format_ratio(peer_run, rsr_run), result_sizes)


def print_time_comparison(*labels: str, baseline: ProcessMeasurement, candidate: ProcessMeasurement) -> None:
    """Print a row of `labels`, both times, and the speedup of `candidate` over `baseline`."""
    print_row(*labels, f"{baseline.seconds:.2f} s", f"{candidate.seconds:.2f} s", format_ratio(baseline, candidate))


def run_start_suite(table_paths: list[Path]) -> None:
    """Measure process start-up and CSV parsing."""
    print_header("Start-up and reading", "job", "time, memory")
    print_row("`rsr --help`", measure_process(sys.executable, "-m", "rsr", "--help"))
    small_run = measure_process(sys.executable, "-m", "rsr", "reduce", ensure_table("small"))
    print_row("`rsr reduce`, 100 x 16, as tables", small_run)
    long_path = ensure_table("long")
    print_row("PyArrow alone parses `long`", measure_process(sys.executable, "-c", PYARROW_PARSE_SCRIPT, long_path))
    print_row("`rsr reduce` on `long`", measure_rsr("reduce", long_path))


def run_peers_suite(table_paths: list[Path]) -> None:
    """Compare `reduce` with scikit-rough's greedy heuristic on the large tables and on `table_paths`."""
    headers = ("table", "scikit-rough", "`-m entropy`", "speed", "memory", "default", "speed", "sizes")
    print_header("One reduct, beside scikit-rough", *headers)
    speedups = []
    for source in [*LARGE_TABLE_NAMES, *table_paths]:
        path = ensure_table(source)
        if path is None:
            continue
        peer_run = measure_peer("greedy", path)
        entropy_run = measure_rsr("reduce", path, "-m", "entropy", *PEER_EQUIVALENT_OPTIONS)
        default_run = measure_rsr("reduce", path, *PEER_EQUIVALENT_OPTIONS)
        memory_ratio = f"{entropy_run.peak_megabytes / peer_run.peak_megabytes:.0%}" if peer_run.output else "-"
        result_sizes = f"{peer_run.result_size}, {entropy_run.result_size}, {default_run.result_size}"
        if default_run.output and not default_run.output["minimum"]:
            result_sizes += f" (>= {default_run.output['lower_bound']})"
        print_row(
            format_table_label(source),
            peer_run,
            entropy_run,
            format_ratio(peer_run, entropy_run),
            memory_ratio,
            f"{default_run.seconds:.2f} s",
            format_ratio(peer_run, default_run),
            result_sizes,
        )
        if peer_run.output and entropy_run.output:
            speedups.append(peer_run.seconds / entropy_run.seconds)
    if speedups:
        print(f"\n`-m entropy` is {geometric_mean(speedups):.1f} times as fast in the geometric mean.")


def run_keys_suite(table_paths: list[Path]) -> None:
    """Compare the enumeration of minimal keys with Desbordante's HPIValid."""
    headers = ("table", "HPIValid", "`reducts --no-decision --count`", "speed", "keys")
    print_header("All minimal keys, beside HPIValid", *headers)
    generated_names = ["keys-short", "keys-wide", "keys-medium", "keys-long"]
    for source in [*generated_names, *filter_by_prefix(table_paths, "connect-4", "dermatology", "audiology")]:
        if path := ensure_table(source, "keys"):
            peer_run = measure_peer("keys", path)
            rsr_run = measure_rsr("reducts", path, "--no-decision", "--count", "--bins", "none", "--keep-ids")
            print_peer_comparison(format_table_label(source), peer_run=peer_run, rsr_run=rsr_run)


def run_methods_suite(table_paths: list[Path]) -> None:
    """Compare each partition method with `entropy`, and the approximate methods with scikit-rough."""
    table_names = ["long", "wide", "noisy-medium"]
    print_header("Every partition method", "method", *map(format_table_label, table_names))
    baselines = {name: measure_rsr("reduce", ensure_table(name), "-m", "entropy") for name in table_names}
    partition_methods = [name for name, method in METHODS.items() if method.relation == "partition"]
    for method in partition_methods:
        cells = []
        for name, baseline in baselines.items():
            measurement = baseline if method == "entropy" else measure_rsr("reduce", ensure_table(name), "-m", method)
            cells.append(f"{measurement.seconds:.2f} s ({format_ratio(measurement, baseline)})")
        print_row(f"`{method}`", *cells)

    print_header("Approximate reducts, beside scikit-rough", "method", "table", "scikit-rough", "rsr", "speed")
    for method in ("daar", "bireduct"):
        for name in ("short", "noisy-medium"):
            peer_run = measure_peer(method, ensure_table(name))
            rsr_run = measure_rsr("reduce", ensure_table(name), "-m", method)
            print_time_comparison(f"`{method}`", format_table_label(name), baseline=peer_run, candidate=rsr_run)


def run_numeric_suite(table_paths: list[Path]) -> None:
    """Measure `neighbourhood`, `fuzzy` and each binning strategy on numeric tables."""
    print_header("Without bins", "job", "table", "other", "rsr", "speed", "sizes")
    path = ensure_table("numeric-20k")
    print_peer_comparison(
        "`neighbourhood`, beside all pairs",
        format_table_label("numeric-20k"),
        peer_run=measure_script("all_pairs", path),
        rsr_run=measure_rsr("reduce", path, "-m", "neighbourhood"),
    )
    path = ensure_table("numeric-3k")
    print_peer_comparison(
        "`fuzzy`, beside FRFS",
        format_table_label("numeric-3k"),
        peer_run=measure_peer("frfs", path),
        rsr_run=measure_rsr("reduce", path, "-m", "fuzzy"),
    )
    for path in filter_by_prefix(table_paths, "shuttle", "weather-aus"):
        rsr_run = measure_rsr("reduce", path, "-m", "neighbourhood")
        print_row("`neighbourhood`", format_table_label(path), "-", rsr_run, "-", rsr_run.result_size)
    for binning in BINNINGS:
        rsr_run = measure_rsr("reduce", ensure_table("continuous"), "-m", "entropy", "--binning", binning)
        print_row(f"`--binning {binning}`", format_table_label("continuous"), "-", rsr_run, "-", rsr_run.result_size)


def run_commands_suite(table_paths: list[Path]) -> None:
    """Measure the commands that have no suite of their own."""
    print_header("Other commands", "command", "table", "time, memory")
    rules_path = WORK_DIRECTORY / "rules.json"
    lem2_sources = ["medium", *filter_by_prefix(table_paths, "mushroom", "letter")]
    jobs = [
        (["core"], "long"),
        (["describe"], "long"),
        (["describe"], "wide"),
        (["check", "--reduct", "a1,a2", "--min-dependency", "0"], "long"),
        (["compare", "--methods", "minimum,daar", "--cv", "5"], "numeric-20k"),
        *((["rules", "--algorithm", "lem2"], source) for source in lem2_sources),
        (["rules", "--algorithm", "reduct", "-o", rules_path], "medium"),
        (["rules", "--algorithm", "reduct", "-o", rules_path], "noisy-tenth"),
        (["predict", rules_path], "noisy"),
    ]
    for arguments, source in jobs:
        path = source if isinstance(source, Path) else ensure_table(source)
        command_label = " ".join(map(str, arguments)).replace(f"{WORK_DIRECTORY}/", "")
        print_row(f"`{command_label}`", format_table_label(source), measure_rsr(*arguments, path))


def run_formats_suite(table_paths: list[Path]) -> None:
    """Measure writing and reading a whole table in each file format."""
    print_header("Formats: `reduce -m entropy`, with all columns written or read", "format", "table", "write", "read")
    for suffix in ("csv", "csv.gz", "tsv", "arff", "parquet", "xlsx"):
        name = "wide-tenth" if suffix == "xlsx" else "long"
        output_path = WORK_DIRECTORY / f"out.{suffix}"
        all_columns = ",".join(map(str, range(1, SHAPES[name].column_count + 1)))
        write_run = measure_rsr("reduce", ensure_table(name), "--require", all_columns, "-o", output_path)
        read_run = measure_rsr("reduce", output_path, "-m", "entropy")
        print_row(suffix, format_table_label(name), write_run, read_run)


def run_interfaces_suite(table_paths: list[Path]) -> None:
    """Measure the Python API on in-memory tables."""
    headers = ("table", "DataFrame", "array", "`ReductSelector`")
    print_header("In Python: `entropy` on a table that is in memory", *headers)
    for name in ("small", "long", "wide", "continuous"):
        durations = measure_script("in_process", "interfaces", ensure_table(name)).output or {}
        print_row(format_table_label(name), *(f"{seconds * 1000:,.0f} ms" for seconds in durations.values()))


def run_scaling_suite(table_paths: list[Path]) -> None:
    """Measure the growth of time and memory, net of start-up, on a table ten times as large."""
    print_header("Ten times the table: `-m entropy`, less the start", "table", "a tenth", "whole", "time", "memory")
    startup = measure_rsr("reduce", ensure_table("small"), "-m", "entropy")
    name_pairs = (("long-tenth", "long"), ("long", "huge"), ("noisy-tenth", "noisy"), ("wide-tenth", "wide"))
    for small_name, large_name in name_pairs:
        small = measure_rsr("reduce", ensure_table(small_name), "-m", "entropy")
        large = measure_rsr("reduce", ensure_table(large_name), "-m", "entropy")
        time_ratio = (large.seconds - startup.seconds) / (small.seconds - startup.seconds)
        memory_ratio = (large.peak_megabytes - startup.peak_megabytes) / (small.peak_megabytes - startup.peak_megabytes)
        print_row(format_table_label(large_name), small, large, f"{time_ratio:.1f}x", f"{memory_ratio:.1f}x")


def print_row_updates(table_name: str, state_path: Path) -> None:
    """Track `table_name` in `state_path`. Print the times to add and remove 1,000 rows, and the size of the state."""
    label = format_table_label(table_name)
    table_path = ensure_table(table_name)
    state_path.unlink(missing_ok=True)
    measure_rsr("track", "init", state_path, table_path, max_runs=1)
    state_bytes = state_path.stat().st_size
    batch_path = ensure_table(table_name, "batch")
    fresh_run = measure_rsr("reduce", table_path)
    for option in ("--add-rows", "--remove-rows"):
        update_run = measure_rsr("track", "update", state_path, option, batch_path)
        print_time_comparison(f"`{option}`, 1,000", label, baseline=fresh_run, candidate=update_run)
    durations = measure_script("in_process", "updates", table_path, state_path, batch_path).output or {}
    for method in ("add_rows", "remove_rows"):
        print_row(
            f"`{method}()` in Python",
            label,
            f"{durations['fresh']:.2f} s",
            f"{durations[method] * 1000:.0f} ms",
            f"{durations['fresh'] / durations[method]:.0f}x",
        )
    print_row("size of the state", label, "-", f"{state_bytes / table_path.stat().st_size:.0%} of the CSV", "-")


def run_track_suite(table_paths: list[Path]) -> None:
    """Compare `track update` with a fresh `reduce`."""
    print_header("Tracking", "change", "table", "fresh `reduce`", "update", "speed")
    state_path = WORK_DIRECTORY / "state.rsr"
    for name in ("long", "noisy"):
        print_row_updates(name, state_path)
    state_path.unlink()
    name = "numeric-20k"
    measure_rsr("track", "init", state_path, ensure_table(name, "narrower"), "-m", "neighbourhood", max_runs=1)
    print_time_comparison(
        "`--add-columns`, `neighbourhood`",
        format_table_label(name),
        baseline=measure_rsr("reduce", ensure_table(name), "-m", "neighbourhood"),
        candidate=measure_rsr("track", "update", state_path, "--add-columns", ensure_table(name, "column"), max_runs=1),
    )


def run_dask_suite(table_paths: list[Path]) -> None:
    """Compare the Dask backend on one and two workers with the local backend."""
    headers = ("engine", "time", "to the local engine", "speed of two to one", "passes", "moved")
    print_header(f"Dask: `-m entropy` on {format_table_label('huge')}", *headers)
    path = ensure_table("huge")
    # Interleave the engines, so that a change in machine load affects all of them.
    rounds = [
        (
            measure_rsr("reduce", path, "-m", "entropy"),
            measure_script("on_dask", path, 1),
            measure_script("on_dask", path, 2),
        )
        for _ in range(3)
    ]
    local, one_worker, two_workers = (min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True))
    print_row("local, all cores", f"{local.seconds:.1f} s", "1.0x", "-", "-", "-")
    two_worker_speedup = f"{one_worker.seconds / two_workers.seconds:.2f}x"
    for label, run, speedup in (("1 worker", one_worker, "-"), ("2 workers", two_workers, two_worker_speedup)):
        metrics = run.output or {}
        shuffled_size = f"{metrics.get('shuffled_bytes', 0) / 1e6:,.0f} MB"
        print_row(
            label, f"{run.seconds:.1f} s", format_ratio(run, local), speedup, metrics.get("passes"), shuffled_size
        )


def run_small_workers_suite(table_paths: list[Path]) -> None:
    """Run Dask on a table that exceeds the workers' memory, with and without killing a worker."""
    path = ensure_table("vast")
    table_label = f"{format_table_label('vast')}, {path.stat().st_size / 1e9:.2f} GB of CSV"
    headers = ("engine", "time", "result", "workers killed for memory")
    print_header(f"Dask with little memory: `-m entropy` on {table_label}", *headers)
    local = measure_rsr("reduce", path, "-m", "entropy")
    print_row(f"local, in {local.peak_megabytes:.0f} MB", f"{local.seconds:.0f} s", "-", "-")
    kill_delay_seconds = round(1.5 * local.seconds)
    for kill_arguments in ([], [kill_delay_seconds]):
        run = measure_script("small_workers", path, "300MB", *kill_arguments)
        output = run.output or {}
        is_equal = bool(output) and all(output[key] == local.output[key] for key in ("reduct", "core", "significance"))
        label = "2 workers of 300 MB"
        if kill_arguments and output.get("was_killed"):
            label += f", one killed after {kill_delay_seconds} s"
        print_row(label, f"{run.seconds:.0f} s", "as local" if is_equal else "FAILED", output.get("over_limit", "-"))


def run_rules_suite(table_paths: list[Path]) -> None:
    """Measure the accuracy of `rules` in a child process, then compare its time with `select` and LEM2."""
    subprocess.run([sys.executable, "-m", "benchmarks.rules", *table_paths], check=True)
    print_header("The time of rules", "table", "`rules`", "`select`", "ratio", "`rules --algorithm lem2`")
    for name in ("noisy-fifth", "noisy-numbers"):
        path = ensure_table(name)
        rules_run = measure_rsr("rules", path)
        select_run = measure_rsr("select", path)
        lem2_run = measure_rsr("rules", path, "--algorithm", "lem2", max_runs=1)
        print_row(format_table_label(name), rules_run, select_run, format_ratio(rules_run, select_run), lem2_run)


def run_select_speed_suite(table_paths: list[Path]) -> None:
    select_speed.run_suite(filter_by_prefix(table_paths, "adult", "connect-4", "kr-vs-kp", "madelon", "optdigits"))


# The lambdas defer the lazy imports: loading pandas here would raise the peak memory of every child process.
SUITES = {
    "start": run_start_suite,
    "peers": run_peers_suite,
    "select_speed": run_select_speed_suite,
    "select_peers": lambda table_paths: select_accuracy.cache_peer_scores(table_paths),
    "select": lambda table_paths: select_accuracy.run_suite(table_paths),
    "rules": run_rules_suite,
    "keys": run_keys_suite,
    "methods": run_methods_suite,
    "numeric": run_numeric_suite,
    "corners": lambda _: corners.run_suite(),
    "fast_paths": lambda _: fast_paths.run_suite(),
    "commands": run_commands_suite,
    "formats": run_formats_suite,
    "sources": lambda _: sources.run_suite(),
    "databases": lambda _: databases.run_suite(),
    "interfaces": run_interfaces_suite,
    "scaling": run_scaling_suite,
    "track": run_track_suite,
    "gate": lambda table_paths: gate.run_suite(table_paths),
    "dask": run_dask_suite,
    "small_workers": run_small_workers_suite,
}
