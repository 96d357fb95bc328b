"""Training removes and replaces only what is part of a model or of its own run."""

import json
import shutil

import pytest
from checkpoints import tiny_folder
from torch.utils.tensorboard import SummaryWriter
from toy import files_in, flags, run, train

import shiftright
from shiftright import ShiftrightError
from shiftright.training.running import launch

pytestmark = pytest.mark.slow

APPLICATION = {"config.json": '{"port": 8080}', "vocab.json": '["mine"]'}
T5_CONFIG = (tiny_folder("t5") / "config.json").read_text()
STATE, OLD, PARTIAL = "training-state", ".training-state.old", ".training-state.partial"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train(tmp_path_factory.mktemp("finished") / "m", steps=2).folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "m")


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def remove(folder, *patterns):
    for pattern in patterns:
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def assert_refused(folder, message="other files", **settings):
    before = files_in(folder)
    with pytest.raises(ShiftrightError, match=message) as refusal:
        train(folder, steps=3, **settings)
    assert "--overwrite" not in str(refusal.value)
    assert files_in(folder) == before


def assert_overwritten(folder):
    assert train(folder, steps=1, width=8, overwrite=True).steps == 1
    assert shiftright.load(folder, threads=1).spec.decoder.width == 8
    assert not list(folder.glob(".training-state.*"))


@pytest.mark.parametrize("settings", [{}, {"overwrite": True}, {"resume": True}], ids=str)
@pytest.mark.parametrize(
    "texts",
    [
        APPLICATION,
        {"config.json": "port = 8080"},
        {"config.json": "[]"},
        {"config.json": T5_CONFIG, "vocab.json": "{}"},
        {"config.json": T5_CONFIG, "model.safetensors": "not weights"},
        {"config.json": '{"model_type": "forest"}', "model.safetensors": "trees"},
        {"config.json/settings": "mine"},
        {"model.safetensors": "mine"},
        {STATE: "mine"},
        {f"{STATE}/notes.txt": "mine"},
        {f"{STATE}/validation.jsonl": "mine", **APPLICATION},
        {f"{OLD}/notes.txt": "mine"},
        {f"{OLD}/pairs.jsonl": "mine"},
        {f"{PARTIAL}/notes.txt": "mine"},
        {f"{PARTIAL}/pairs.jsonl": "", **APPLICATION},
    ],
    ids="+".join,
)
def test_a_folder_that_only_resembles_a_model_or_run_is_refused(tmp_path, texts, settings):
    write(tmp_path / "app", texts)
    assert_refused(tmp_path / "app", **settings)


def test_the_command_names_the_files_in_its_way(tmp_path):
    write(tmp_path / "app", APPLICATION)
    done = run("train", *flags(tmp_path / "app", steps=1), "--overwrite")
    assert done.returncode != 0
    assert "other files: config.json, vocab.json." in done.stderr
    assert {path.name: path.read_text() for path in (tmp_path / "app").iterdir()} == APPLICATION


@pytest.mark.parametrize(
    "name",
    [
        "vocab.json",
        "merges.txt",
        "progress.png",
        f"{STATE}/notes.txt",
        f"{STATE}/candidate/notes.txt",
    ],
)
def test_a_file_added_to_a_run_is_not_overwritten_with_it(folder, name):
    write(folder, {name: "mine"})
    assert_refused(folder, f"other files: {name}", overwrite=True)


def test_a_plot_beside_a_model_that_no_run_made_is_kept(folder):
    remove(folder, STATE, "tensorboard")
    assert_refused(folder, "other files: progress.png", overwrite=True)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "progress.png"])
def test_resuming_replaces_no_file_that_came_before_the_runs_own(folder, name):
    remove(folder, "*.*")
    write(folder, {name: "mine"})
    assert_refused(folder, f"other files: {name}", resume=True)


def test_resuming_leaves_files_that_are_not_in_its_way(folder):
    texts = {"vocab.json": "mine", f"{STATE}/notes.txt": "mine"}
    write(folder, texts)
    assert train(folder, resume=True, steps=3).steps == 3
    assert {name: (folder / name).read_text() for name in texts} == texts


def test_a_file_that_appears_while_the_data_is_read_is_kept(tmp_path, monkeypatch):
    prepare = launch.prepare

    def prepare_and_write(*arguments):
        prepare(*arguments)
        write(tmp_path / "m", APPLICATION)

    monkeypatch.setattr(launch, "prepare", prepare_and_write)
    with pytest.raises(ShiftrightError, match="other files"):
        train(tmp_path / "m", steps=1)
    assert {path.name: path.read_text() for path in (tmp_path / "m").iterdir()} == APPLICATION


def test_only_the_runs_own_event_logs_are_removed(folder):
    (ours,) = (folder / "tensorboard").iterdir()
    with SummaryWriter(folder / "tensorboard", filename_suffix=".theirs") as writer:
        writer.add_scalar("accuracy", 1, 1)
    (theirs,) = (folder / "tensorboard").glob("*.theirs")
    assert_overwritten(folder)
    assert (ours.exists(), theirs.exists()) == (False, True)


@pytest.mark.posix
def test_logs_behind_a_link_are_kept(folder, tmp_path):
    shared = (folder / "tensorboard").rename(tmp_path / "logs")
    (folder / "tensorboard").symlink_to(shared)
    before = files_in(shared)
    assert_overwritten(folder)
    assert files_in(shared).items() > before.items()


@pytest.mark.parametrize(
    ("removed", "written"),
    [
        (["*.*", "tensorboard"], {}),
        (["model.safetensors", "tokenizer*", "progress.png"], {}),
        ([], {f"{STATE}/.shiftright-0123abcd-0123456789ab.tmp": "", f"{STATE}/.tmpAb12Cd": ""}),
        ([], {f"{OLD}/tokens.int32": "", f"{PARTIAL}/pairs.jsonl": ""}),
        ([], {"generation_config.json": json.dumps({"num_beams": 2})}),
    ],
    ids=["unpublished", "half published", "killed saving", "killed clearing up", "edited"],
)
def test_an_interrupted_run_resumes_and_can_be_overwritten(folder, tmp_path, removed, written):
    remove(folder, *removed)
    write(folder, written)
    assert train(shutil.copytree(folder, tmp_path / "copy"), resume=True, steps=3).steps == 3
    assert_overwritten(folder)


def test_a_run_killed_while_it_replaced_another_can_be_overwritten(folder):
    shutil.copytree(folder / STATE, folder / PARTIAL)
    (folder / STATE).rename(folder / OLD)
    remove(folder, "model.safetensors", "config.json")
    assert_overwritten(folder)


@pytest.mark.parametrize("name", ["model.safetensors", f"{STATE}/state.safetensors"])
def test_a_damaged_run_can_be_overwritten(folder, name):
    write(folder, {name: "cut short"})
    assert_overwritten(folder)


def test_a_model_without_its_state_can_be_overwritten(folder):
    remove(folder, STATE)
    assert_overwritten(folder)


def test_a_model_from_elsewhere_can_be_overwritten(tmp_path):
    folder = shutil.copytree(tiny_folder("gpt2"), tmp_path / "m")
    write(folder, {"vocab.json": "{}", "merges.txt": ""})
    with pytest.raises(ShiftrightError, match=r"holds a model.*or add --overwrite"):
        train(folder, steps=1)
    assert_overwritten(folder)
    assert not (folder / "vocab.json").exists()
