#!/usr/bin/env bash
# Unpack the icon, font and photo packages that training uses into FOLDER. Needs Debian 12 and npm.
set -euo pipefail
mkdir -p "${1:?usage: fetch.sh FOLDER}" && cd "$1"

npm pack --silent simple-icons@16.38.0 @mdi/svg@7.4.47 @iconify-json/logos@1.2.21 \
    @iconify-json/fluent-emoji-flat@1.2.6
apt-get download lomiri-wallpapers-{16.04,20.04} {plasma-workspace,ukui}-wallpapers \
    mate-backgrounds tuxpaint-stamps-default \
    fonts-{b612,cabin,cantarell,comfortaa,dancingscript,dejavu-core,ebgaramond,jura,karla} \
    fonts-{kaushanscript,lato,league-spartan,leckerli-one,liberation2,lobster,lobstertwo} \
    fonts-{open-sans,oxygen,play,quicksand,roboto-slab,sora,tuffy,vollkorn,yanone-kaffeesatz}

for file in *.deb; do dpkg-deb -x "$file" "${file%%_*}"; done
for file in *.tgz; do mkdir -p "${file%.tgz}" && tar xf "$file" -C "${file%.tgz}"; done
rm ./*.deb ./*.tgz
