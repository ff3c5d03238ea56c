# Sourced by the other scripts.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$repo/target}
# Compilers, compiled tests and clients. Apart from anygpu's own cache, which may be pruned at any time.
dev_cache=${XDG_CACHE_HOME:-$HOME/.cache}/anygpu-dev

# usage: die MESSAGE [HINT]
die() {
  echo "error: $1" >&2
  [[ $# -lt 2 ]] || echo "hint: $2" >&2
  exit 1
}

# usage: locked NAME COMMAND...
# Runs COMMAND while no other script holds NAME.
locked() {
  mkdir -p "$dev_cache/locks"
  (
    flock 9
    "${@:2}"
  ) 9>"$dev_cache/locks/$1"
}

# usage: apt_install PACKAGE...
# Installs those of the system's packages that are missing.
apt_install() {
  hash apt-get 2>/dev/null || die "this needs the Debian packages $*" "install your system's equivalents"
  locked apt install_missing "$@"
}

install_missing() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "installing ${missing[*]}" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  # One unreachable source must not stop an install from the others.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
    die "could not install ${missing[*]}" "Debian 12 and later have them; https://apt.llvm.org has clang 22 for Ubuntu"
}

# Puts an environment with the Python tools, target/python, first on the path.
use_python_tools() {
  local venv=$target/python
  # All are pinned, since a new release brings new complaints and new defaults.
  local tools=(maturin==1.17.3 pytest==9.2.0 pytest-xdist==3.9.0 tox==4.71.1 virtualenv==21.19.0)
  tools+=(ruff==0.17.8 mypy==2.5.0 numpy==2.2.6)
  if [[ $(cat "$venv/ready" 2>/dev/null) != "${tools[*]}" ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check --no-compile "${tools[@]}"
    echo "${tools[*]}" >"$venv/ready"
  fi
  export PATH=$venv/bin:$PATH
}
