"""Prints, as one line of JSON, what gemmprof needs to know to load this interpreter into a worker."""

import sys

# With -c, the first entry is the current directory, whose files must not stand in for the modules below.
sys.path[:] = [entry for entry in sys.path if entry]

import json  # noqa: E402
import os  # noqa: E402
import sysconfig  # noqa: E402


def shared_library() -> "str | None":
    """Debian, conda and uv link their executables statically, and install the shared library beside them."""
    setting = sysconfig.get_config_var
    configured = setting("LIBDIR") or ""
    # An installation may have been moved since it was configured, so its present place comes first.
    places = [os.path.join(sys.base_prefix, "lib"), configured, os.path.join(configured, setting("MULTIARCH") or "")]
    name = "libpython" + (setting("LDVERSION") or "") + ".so"
    paths = [os.path.join(place, name + ending) for place in places for ending in (".1.0", "")]
    return next((path for path in paths if os.path.isfile(path)), None)


description = {
    "executable": sys.executable,
    "library": shared_library(),
    "search_path": sys.path,
    "version": sys.version_info[:3],
}
print(json.dumps(description))
