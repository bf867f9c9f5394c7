# shellcheck shell=bash disable=SC2034 # The scripts that source this use its variables.
# Set-up steps that the scripts share. Sourcing it changes to the root of the checkout.

set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=${INGOT_BUILD:-build}
jobs=${INGOT_JOBS:-$(nproc)}
ingot=$build/bin/ingot
export INGOT_PEERS=${INGOT_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/ingot/peers}

say() {
  printf '==> %s\n' "$*" >&2
}

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "sudo is not installed; run this as root, then try again: $*"
  fi
}

# Installs what is missing of the packages that the named files list.
install_debian_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian: install the equivalents of $* yourself"
    return
  fi
  local package missing=()
  while read -r package; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done < <(grep -oh '^[a-z0-9][a-z0-9.+-]*' "$@")
  ((${#missing[@]} > 0)) || return 0

  say "Installing ${missing[*]}"
  # One unreachable repository of the user's must not stop the install from the others.
  as_root apt-get update -q >&2 || say "Some package lists could not be updated"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -q -y --no-install-recommends "${missing[@]}" >&2 ||
    fail "cannot install the packages. On Debian 12, LLVM 22 comes from bookworm-security."
}

# Installs the named Python packages into .venv at their pinned versions, or all with no names.
install_python_packages() {
  local installed=.venv/installed-requirements.txt
  if cmp -s requirements.txt "$installed"; then
    return
  fi
  say "Installing Python packages into .venv"
  [[ -x .venv/bin/pip ]] || /usr/bin/python3 -m venv .venv
  local pip=(.venv/bin/python -m pip install --quiet --disable-pip-version-check)
  if (($# > 0)); then
    "${pip[@]}" --constraint requirements.txt "$@" >&2
  else
    "${pip[@]}" --requirement requirements.txt >&2
    cp requirements.txt "$installed"
  fi
}

# Installs requirements-NAME.txt into .venv/NAME, a folder to put on PYTHONPATH.
install_python_overlay() {
  local requirements=requirements-$1.txt folder=.venv/$1
  if cmp -s "$requirements" "$folder/installed-requirements.txt"; then
    return
  fi
  say "Installing $requirements into $folder"
  rm -rf "$folder"
  .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps \
    --target "$folder" --requirement "$requirements" >&2
  cp "$requirements" "$folder/installed-requirements.txt"
}

# Builds what a user needs, without the tests.
build_product() {
  scripts/build --no-tests ingot ingot-compile ingot_sim >&2
}

# Prints the folder that holds the demo model.
download_demo_model() {
  local model=HuggingFaceTB/SmolLM2-135M-Instruct
  install_python_packages huggingface_hub
  say "Fetching $model (270 MB, once)"
  .venv/bin/python - "$model" <<'PYTHON'
import sys
from huggingface_hub import snapshot_download
print(snapshot_download(sys.argv[1], allow_patterns=["*.json", "*.safetensors"]))
PYTHON
}
