"""Translates a corpus with Ray Data: one engine per worker, and the rows stay in order."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from shiftright.errors import ShiftrightError, require_extra
from shiftright.loading import load

_ROWS_PER_BATCH = 512  # enough to keep an engine's batch full, and little to redo after a failure
_PROXY_VARIABLES = ("http_proxy", "no_proxy")  # these win over their capitalised forms
_NO_LISTENER = "http://127.0.0.1:1"


def translate(
    dataset: Any,
    model: str | os.PathLike[str],
    source: str | None = None,
    target: str | None = None,
    *,
    column: str = "text",
    output_column: str = "translation",
    workers: int | None = None,
    threads: int = 1,
    batch_size: int = _ROWS_PER_BATCH,
    precision: str = "float32",
    revision: str | None = None,
    **options: Any,
) -> Any:
    """A lazy ray.data.Dataset with `output_column` added. `options` are Model.translate's.

    Each worker takes `threads` CPUs. By default there are as many as the cluster has room for.
    """
    ray = _ray()
    if not isinstance(dataset, ray.data.Dataset):
        raise ShiftrightError(f"Give a ray.data.Dataset, not {type(dataset).__name__}.")
    columns = dataset.columns() or [column]
    if column not in columns:
        raise ShiftrightError(f"There is no column {column!r}. Set column to one of {columns}.")
    if output_column in columns:
        raise ShiftrightError(f"{output_column!r} would be overwritten. Set output_column.")
    # A slip shows here, as itself, and not as the failure of a worker that Ray then restarts.
    loading = {"name": model, "precision": precision, "threads": threads, "revision": revision}
    load(**loading).translator(source, target, **options).check_takes_many()  # type: ignore[arg-type]
    cpus = int(ray.cluster_resources().get("CPU", 1))
    for name, value in ("workers", 1 if workers is None else workers), ("batch_size", batch_size):
        if type(value) is not int or value < 1:
            raise ShiftrightError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    if os.path.isdir(model):
        loading["name"] = os.path.abspath(model)
    translated = dataset.map_batches(
        _Worker,
        fn_constructor_args=(loading, {"source": source, "target": target, **options}),
        fn_args=(column, output_column),
        batch_format="pyarrow",
        batch_size=batch_size,
        compute=ray.data.ActorPoolStrategy(
            min_size=workers or 1, max_size=workers or max(cpus // threads, 1)
        ),
        num_cpus=threads,
    )
    translated.context.execution_options.preserve_order = True
    return translated


def start_local(cpus: int | None = None, **options: Any) -> None:
    """Starts Ray for this machine alone: on loopback, with no dashboard and no usage statistics.

    Call it before anything imports ray. `options` go to ray.init.
    """
    # Without the first, Ray finds its address by routing to a public one, and listens there.
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    ray = _ray()
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER or ray.is_initialized():
        raise ShiftrightError("Call start_local once, before anything imports ray.")
    # Workers run the user's code, so they get the user's own proxy settings back.
    own = {
        name: os.environ.get(name, os.environ.get(name.upper(), "")) for name in _PROXY_VARIABLES
    }
    environment = dict(options.pop("runtime_env", None) or {})
    environment["env_vars"] = own | environment.get("env_vars", {})
    with _http_refused_on_loopback():
        ray.init(
            address="local",
            num_cpus=cpus,
            include_dashboard=False,
            runtime_env=environment,
            _node_ip_address="127.0.0.1",
            **options,
        )


@contextmanager
def _http_refused_on_loopback() -> Iterator[None]:
    """Processes that start in this block get an HTTP proxy that refuses every connection.

    Ray's API server asks the clouds' metadata addresses where it runs, even with the dashboard and
    the statistics off. No setting stops that, but its requests follow the usual proxy variables.
    """
    before = {name: os.environ.get(name) for name in _PROXY_VARIABLES}
    os.environ.update(http_proxy=_NO_LISTENER, no_proxy="127.0.0.1,localhost")
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


class _Worker:
    def __init__(self, loading: dict[str, Any], translating: dict[str, Any]) -> None:
        self._translator = load(**loading).translator(**translating)

    def __call__(self, table: Any, column: str, output_column: str) -> Any:
        import pyarrow

        texts = table[column].to_pylist()
        if wrong := [text for text in texts if not isinstance(text, str | None)]:
            raise ShiftrightError(f"{column!r} must hold strings, not {type(wrong[0]).__name__}.")
        found = self._translator.translate((text or "", f"A row of {column}") for text in texts)
        translations = [text and new for text, new in zip(texts, found, strict=True)]
        return table.append_column(output_column, pyarrow.array(translations, pyarrow.string()))


def _ray() -> Any:
    require_extra("shiftright.ray", "ray", "ray")
    import ray.data

    return ray
