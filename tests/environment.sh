# shellcheck shell=bash
# Sourced from the repository's root: installs what the tests lack, and puts it on the PATH.

debian_packages=(
    build-essential chromium fakeroot faketime fonts-noto-cjk libc6-arm64-cross libc6-armhf-cross
    libmodbus-dev mariadb-client-core mariadb-server-core mbpoll mosquitto mosquitto-clients
    postgresql python3-venv qemu-user shellcheck socat systemd time util-linux
)

# Run by root, the servers become `nobody`, who cannot look into root's home.
if ((EUID == 0)); then
    : "${MILLRACE_TEST_CACHE:=/var/cache/millrace-tests}"
else
    : "${MILLRACE_TEST_CACHE:=${XDG_CACHE_HOME:-$HOME/.cache}/millrace-tests}"
fi
export MILLRACE_TEST_CACHE
export PATH="$MILLRACE_TEST_CACHE/venv/bin:$PATH:/usr/sbin"

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_debian_packages() {
    local installed package missing=()
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
    for package in "$@"; do
        grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing Debian packages: ${missing[*]}"
    as_root tests/install-packages "${missing[@]}"
}

install_python_packages() {
    local venv=$MILLRACE_TEST_CACHE/venv stamp
    stamp=$venv/installed-$(cksum <tests/requirements.txt | cut -d' ' -f1)
    [[ ! -e $stamp ]] || return 0
    echo "Installing Python packages into $venv"
    [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement tests/requirements.txt
    touch "$stamp"
}

# install_from_conda FOLDER PACKAGE, for the servers that Debian lacks.
install_from_conda() {
    local prefix=$MILLRACE_TEST_CACHE/$1 conda cause="none of micromamba, mamba and conda is here"
    [[ ! -e $prefix/installed ]] || return 0
    if conda=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "Installing $2 from conda-forge into $prefix"
        rm -rf "$prefix"
        if "$conda" create -q -y -p "$prefix" --override-channels -c conda-forge "$2" >/dev/null; then
            touch "$prefix/installed"
            return 0
        fi
        rm -rf "$prefix"
        cause="$conda failed"
    fi
    echo "Cannot install $1: $cause. The tests that need it will NOT RUN." >&2
    [[ ${CI:-} != true ]]
}

# Runs an installing function, one at a time among the checkouts that share the cache.
install_missing() {
    local lock
    mkdir -p "$MILLRACE_TEST_CACHE"
    exec {lock}>"$MILLRACE_TEST_CACHE/lock"
    flock "$lock"
    "$@"
    exec {lock}>&-
}

install_basics() {
    install_debian_packages "${debian_packages[@]}"
    install_python_packages
}

# The linter and the type checker of the page.
install_page_tools() {
    local stamp
    stamp=agent/page/node_modules/.installed-$(cksum <agent/page/package-lock.json | cut -d' ' -f1)
    [[ ! -e $stamp ]] || return 0
    npm --prefix agent/page ci --ignore-scripts --no-audit --no-fund
    touch "$stamp"
}

install_everything() {
    install_basics
    install_from_conda opensearch 'opensearch=3.5'
    install_from_conda mysql 'mysql-server=9'
}
