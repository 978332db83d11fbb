# What the scripts that build for other systems share. They source it from the project's root.
# shellcheck shell=bash

mkdir -p "${CARGO_TARGET_DIR:-target}"
target=$(realpath "${CARGO_TARGET_DIR:-target}")
readonly target

# use_targets TRIPLE…: makes cargo able to build for them. Where rustup cannot add their standard library, this
# takes the same Rust from conda-forge, and cargo builds the library from its source.
use_targets() {
  if rustup target add "$@" >/dev/null 2>&1; then return; fi
  local -r release=$(rustc --version | cut -d' ' -f2)
  local -r rust=$target/rust-$release
  if [[ ! -d $rust/lib/rustlib/src ]]; then
    command -v micromamba >/dev/null || { echo "rustup cannot add $*, and there is no micromamba" >&2 && exit 1; }
    micromamba create -q -y -p "$rust" -c conda-forge "rust=$release" "rust-src=$release"
  fi
  export PATH=$rust/bin:$PATH RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_abort,panic_unwind
}

# Puts maturin, zig, cargo-zigbuild and uv on the PATH. It needs Python 3.
use_python_tools() {
  local -r tools=$target/python-tools
  if [[ ! -d $tools ]]; then "$(command -v python3 || command -v python)" -m venv "$tools"; fi
  export PATH=$tools/bin:$tools/Scripts:$PATH
  python -m pip install --quiet --disable-pip-version-check --requirement packaging/requirements.txt
}
