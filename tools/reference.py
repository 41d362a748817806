"""Generate nbs/reference/ from the docstrings, with one page per public name so that search matches its title."""

import inspect
import re
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import nash_stacking

OUTPUT_DIRECTORY = Path("nbs/reference")
GENERATED_NOTICE = "<!-- Made from the docstrings by 'make export'. -->"
SUBPACKAGES_BY_TOPIC = {
    "The stacks": ("stacking", "serialization"),
    "Evaluating and explaining": ("evaluation", "inspection", "plotting", "report"),
    "Reading and writing tables": ("io",),
    "Learners and tuning": ("learners", "pso"),
    "Preparing features": ("schema", "preprocessing"),
    "The game": ("games",),
}
# Methods and properties of public classes that only the package itself uses.
INTERNAL_MEMBERS = (
    "run_search",
    "make_game_config",
    "check_weights",
    "describe_model",
    "predict_outputs",
    "make_prediction_table",
    "get_prediction_metadata",
    "get_fold_predictions",
    "get_pooled_predictions",
    "categorical_indices",
    "date_indices",
    "high_cardinality_indices",
    "input_indices",
    "encoded_columns",
    "text_input_indices",
)
SKLEARN_METHODS = ("fit_transform", "predict", "predict_proba", "score", "get_params", "set_params")
MAX_SIGNATURE_WIDTH = 60  # A longer signature gets one line per parameter, so that it fits a phone.


def get_docstring(name: str) -> str:
    if name == "DATASETS":  # A dictionary has no docstring.
        names = ", ".join(f"`{key}`" for key in nash_stacking.DATASETS)
        return f"The size, source and licence of each data set that `load_dataset` knows.\n\nIts keys are {names}."
    return inspect.getdoc(getattr(nash_stacking, name))


def render_signature(name: str, function: Any) -> str:
    """A code block with the parameters and their defaults. The docstring gives the types."""
    parameters = inspect.signature(function).parameters.values()
    untyped = [parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"]
    arguments = str(inspect.Signature(untyped))[1:-1]
    if len(name + arguments) > MAX_SIGNATURE_WIDTH:
        arguments = "\n" + "".join(f"    {part},\n" for part in re.split(r", (?=\*|\w+(?:=|,|$))", arguments))
    return f"```python\n{name}({arguments})\n```"


def render_entries(text: str) -> str:
    """Convert numpydoc entries, each a "name : type" line above an indented description, to a bullet list."""
    bullets = []
    for header, description in re.findall(r"^(\S.*)((?:\n .*)*)", text, flags=re.M):
        names, _, type_name = header.partition(" : ")
        label = ", ".join(f"`{name}`" for name in names.split(", ")) + (f" ({type_name})" if type_name else "")
        bullets.append(f"- {label}: {' '.join(description.split())}" if description else f"- {label}")
    return "\n".join(bullets)


def render_docstring(text: str) -> list[str]:
    summary, *sections = re.split(r"\n\n(\w+)\n-{4,}\n", text)
    blocks = [summary]
    for title, body in zip(sections[::2], sections[1::2]):
        blocks += [f"### {title}", f"```python\n{body}\n```" if title == "Examples" else render_entries(body)]
    return blocks


def render_members(cls: type) -> list[str]:
    """The documented methods and properties of `cls`, and the names of those inherited from scikit-learn."""
    blocks = []
    inherited = []
    for name, member in inspect.getmembers(cls):
        is_property = isinstance(member, property | cached_property)
        if name.startswith("_") or name in INTERNAL_MEMBERS or not (is_property or inspect.isroutine(member)):
            continue
        module = getattr(getattr(member, "fget", member), "__module__", None) or ""
        if module.startswith("nash_stacking") and member.__doc__:
            label = f"{cls.__name__}.{name}" if inspect.ismethod(member) else name
            signature = [] if is_property else [render_signature(label, member)]
            blocks += [f"## {name}", *signature, *render_docstring(inspect.getdoc(member))]
        elif name in SKLEARN_METHODS:
            inherited.append(f"`{name}`")
    return [*blocks, f"These work as in scikit-learn: {', '.join(inherited)}."] if inherited else blocks


def add_links(text: str, page_name: str) -> str:
    """Link each public name in `text`, other than `page_name`, to its page. A code block is left as it is."""
    other_names = "|".join(name for name in nash_stacking.__all__ if name != page_name)
    return text if text.startswith("```") else re.sub(f"`({other_names})`", r"[`\1`](\1.md)", text)


def render_page(name: str) -> list[str]:
    value = getattr(nash_stacking, name)
    is_class = inspect.isclass(value)
    has_signature = callable(value) and not (is_class and issubclass(value, Warning))
    notebook = nash_stacking._MODULE_BY_NAME[name].replace(".", "/")
    return [
        f"# {name}",
        *([render_signature(name, value)] if has_signature else []),
        *(add_links(block, name) for block in render_docstring(get_docstring(name))),
        *(render_members(value) if is_class else []),
        f"[Source](../{notebook}.ipynb) · [All names](index.md)",
    ]


def render_index() -> list[str]:
    blocks = ["# Reference", "Every public name. All import from `nash_stacking`."]
    for topic, subpackages in SUBPACKAGES_BY_TOPIC.items():
        names = [name for name, module in nash_stacking._MODULE_BY_NAME.items() if module.split(".")[0] in subpackages]
        bullets = [f"- [`{name}`]({name}.md): {get_docstring(name).splitlines()[0]}" for name in names]
        blocks += [f"## {topic}", "\n".join(bullets)]
    return blocks


pages = {"index": render_index()} | {name: render_page(name) for name in nash_stacking.__all__}
shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
OUTPUT_DIRECTORY.mkdir()
for stem, (title, *body) in pages.items():
    (OUTPUT_DIRECTORY / f"{stem}.md").write_text("\n\n".join([title, GENERATED_NOTICE, *body]) + "\n", encoding="utf-8")
