#!/usr/bin/env bash
# Installs this checkout and its locked packages in the runner's temporary folder, and leaves the job's PATH alone.
set -euo pipefail

checkout=$GITHUB_ACTION_PATH
home=$RUNNER_TEMP/testset-$(printf %s "$checkout" | cksum | cut -d ' ' -f 1)

find_python() {
  local names=(python3 python3.15 python3.14 python3.13 python3.12 python3.11) name
  if [ -n "${TESTSET_PYTHON:-}" ]; then names=("$TESTSET_PYTHON"); fi
  for name in "${names[@]}"; do
    # -P, which came with 3.11, keeps the workspace's own modules from hiding Python's.
    if "$name" -P -c 'import pip, sys, venv; print(sys.executable)' 2>/dev/null; then return; fi
  done
  echo "::error::testset needs Python 3.11 or later, with pip. Run actions/setup-python first, or set TESTSET_PYTHON." >&2
  return 3
}

# The command is written last, so a job that uses the action twice installs once.
if [ ! -x "$home/bin/testset" ]; then
  python=$(find_python)
  "$python" -P -m venv --clear --without-pip "$home"
  packages=$("$home/bin/python" -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  # PostgreSQL's driver is an extra, which only the larger lock file has.
  awk '/^[^ ]/ { wanted = /^psycopg/ } wanted' "$checkout/requirements/dev.txt" >"$home/postgresql.txt"
  "$python" -P -m pip install --quiet --disable-pip-version-check --no-compile --no-deps --require-hashes \
    --target "$packages" -r "$checkout/requirements/runtime.txt" -r "$home/postgresql.txt" || exit 3
  cp -R "$checkout/orchestrator" "$packages/"
  printf '#!/usr/bin/env bash\nexec %q -I -m orchestrator "$@"\n' "$home/bin/python" >"$home/bin/testset"
  chmod +x "$home/bin/testset"
fi
printf 'python=%s\ntestset=%s\n' "$home/bin/python" "$home/bin/testset" >>"$GITHUB_OUTPUT"
