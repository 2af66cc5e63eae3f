#!/bin/sh
set -eu

# Another program's runfiles may be in the environment, so those beside this file come first.
for runfiles in "$0.runfiles" "${RUNFILES_DIR:-}" "${TEST_SRCDIR:-}"; do
  if [ -e "$runfiles/"%{main} ]; then
    exec "$runfiles/"%{python} "$runfiles/"%{main} %{arguments} "$@"
  fi
done
echo "$0: cannot find its runfiles; start it with bazel run" >&2
exit 3
