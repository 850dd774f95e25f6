#!/bin/sh
# Installs the system packages that are missing: with apt on Debian and Ubuntu, and elsewhere by naming them.
# With the argument "test", also those that only the tests need.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

missing=""
has cc && has c++ || missing="$missing build-essential"
has pkg-config || missing="$missing pkg-config"
pkg-config --exists gdal 2>/dev/null || missing="$missing libgdal-dev"
pkg-config --exists proj 2>/dev/null || missing="$missing libproj-dev"
pkg-config --exists openssl 2>/dev/null || missing="$missing libssl-dev"
pkg-config --exists sqlite3 2>/dev/null || missing="$missing libsqlite3-dev"
if [ "${1:-}" = test ]; then
    has ogrinfo || missing="$missing gdal-bin"
    has psql || missing="$missing postgresql-client"
    sh "$(dirname "$0")/postgis-folder.sh" >/dev/null ||
        missing="$missing postgresql postgresql-postgis postgresql-postgis-scripts"
fi
[ -n "$missing" ] || exit 0

sudo=""
[ "$(id -u)" = 0 ] || sudo=sudo
if ! has apt-get || { [ -n "$sudo" ] && ! has sudo; }; then
    cat >&2 <<END
Install these Debian packages, or your system's like them, and run make again:$missing
  Fedora:  dnf install gcc-c++ pkgconf gdal-devel proj-devel openssl-devel sqlite-devel gdal postgresql-server postgis
  Arch:    pacman -S base-devel gdal proj openssl sqlite postgis
  macOS:   brew install pkgconf gdal proj openssl sqlite postgis
END
    exit 1
fi

echo "Installing:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086  # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
