# Part of images.sh: lends the machine's pip settings and certificates to a build. They are mounted,
# so neither the Dockerfile nor the images know of them.
# shellcheck shell=bash

CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt
# Where packages come from and how to get there. Other settings, such as target, would do harm.
LENT_PIP_SETTINGS=(
  cert client-cert constraint default-timeout extra-index-url find-links index-url no-index proxy
  retries timeout trusted-host
)

# Prints "name = value" for each setting, from pip's files and the environment together.
pip_settings() {
  local listing name section value
  listing=$(python3 -m pip config list 2>/dev/null || "$CHECKOUT/.venv/bin/pip" config list)
  for name in "${LENT_PIP_SETTINGS[@]}"; do
    for section in :env: install global; do
      value=$(sed -n "s/^$section\.$name='\(.*\)'$/\1/p" <<<"$listing")
      if [[ -n $value ]]; then
        echo "$name = ${value//\\n/ }"
        break
      fi
    done
  done
}

# Prints the files and folders of this machine that a pip.conf names.
paths_in_pip_conf() {
  local name values value
  while read -r name _ values; do
    for value in $values; do
      value=${value#file://}
      [[ $value == /* && -e $value ]] || continue
      if [[ $name == *index-url && $(dirname "$value") != / ]]; then
        # The pages of an index on disk link to files in a folder beside it.
        value=$(dirname "$value")
      fi
      echo "$value"
    done
  done <"$1"
}

# Writes FOLDER/pip.conf and prints buildah's options, one a line.
pip_volume_options() {
  local conf=$1/pip.conf path
  echo "[global]" >"$conf"
  pip_settings >>"$conf"
  echo "--volume=$conf:/etc/pip.conf:ro"
  while read -r path; do
    echo "--volume=$path:$path:ro"
  done < <(paths_in_pip_conf "$conf" | sort -u - <(echo "$CA_BUNDLE"))
}
