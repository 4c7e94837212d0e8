#!/usr/bin/env bash
# Makes a .deb and a wheel of a Linux binary: build.sh THRONG FOLDER. Needs dpkg-deb, objdump and Python's `wheel`.
set -euo pipefail
binary=$(realpath "$1") out=$(realpath -m "$2") project=$(realpath "$(dirname "$0")/..")
version=$("$binary" --version | cut -d' ' -f2)
glibc=$(objdump -T "$binary" | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | sort -V | tail -n 1)
summary="Writes service tests, and runs them once or by the million"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
cd "$work"

install -D "$binary" deb/usr/bin/throng
install -Dm644 -t deb/usr/share/doc/throng "$project"/{README.md,LICENSE-*} "$project"/docs/*.md
"$binary" man -o deb/usr/share/man/man1
gzip -9n deb/usr/share/man/man1/*
for script in bash:bash-completion/completions/throng zsh:zsh/vendor-completions/_throng fish:fish/vendor_completions.d/throng.fish; do
    "$binary" completions "${script%:*}" | install -Dm644 /dev/stdin "deb/usr/share/${script#*:}"
done
install -Dm644 /dev/stdin deb/DEBIAN/control <<END
Package: throng
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The throng project
Depends: libc6 (>= $glibc), libgcc-s1
Recommends: ca-certificates, tzdata
Suggests: chromium, adb
Description: $summary
END
dpkg-deb --root-owner-group -Zgzip -z6 --build deb "$out" >/dev/null

about=wheel/throng-$version.dist-info
install -D "$binary" "wheel/throng-$version.data/scripts/throng"
install -Dm644 -t "$about/licenses" "$project"/LICENSE-*
printf 'Metadata-Version: 2.4\nName: throng\nVersion: %s\nSummary: %s\nLicense-Expression: MIT OR Apache-2.0\n' "$version" "$summary" >"$about/METADATA"
printf 'Wheel-Version: 1.0\nGenerator: throng\nRoot-Is-Purelib: false\nTag: py3-none-manylinux_%s_%s\n' "${glibc//./_}" "$(uname -m)" >"$about/WHEEL"
python3 -m wheel pack -d "$out" wheel >/dev/null
