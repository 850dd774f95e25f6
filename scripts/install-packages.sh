#!/bin/sh
# Installs the system packages that are missing: with apt on Debian and Ubuntu, and elsewhere by naming them.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

missing=""
has cc && has c++ || missing="$missing build-essential"
has pkg-config || missing="$missing pkg-config"
pkg-config --exists gdal 2>/dev/null || missing="$missing libgdal-dev"
pkg-config --exists proj 2>/dev/null || missing="$missing libproj-dev"
[ -n "$missing" ] || exit 0

sudo=""
[ "$(id -u)" = 0 ] || sudo=sudo
if ! has apt-get || { [ -n "$sudo" ] && ! has sudo; }; then
    cat >&2 <<END
Install these Debian packages, or your system's like them, and run make again:$missing
  Fedora:  dnf install gcc-c++ pkgconf gdal-devel proj-devel
  Arch:    pacman -S base-devel gdal proj
  macOS:   brew install pkgconf gdal proj
END
    exit 1
fi

echo "Installing:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086  # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
