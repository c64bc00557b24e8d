"""From JSON that this package wrote, back to its classes."""

from typing import Any, get_args, get_origin

import attrs
import cattrs


def _is_as_json_gives_it(annotation: Any) -> bool:
    is_converted = attrs.has(annotation) or get_origin(annotation) is tuple
    return not is_converted and all(map(_is_as_json_gives_it, get_args(annotation)))


RECORDS = cattrs.Converter(detailed_validation=False)
# A sweep's lists of keys and labels are long, and need no second look.
RECORDS.register_structure_hook_func(_is_as_json_gives_it, lambda value, _: value)
