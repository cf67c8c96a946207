# shellcheck shell=bash
# Real storage servers on loopback, for CI jobs to source:
#
#     . .ci/servers.sh
#     trap stop_servers EXIT
#     start_azurite    # exports AZURE_*; the container is az://stocktake
#     start_minio      # exports AWS_*; the bucket is s3://stocktake
#
# Each is installed under $STOCKTAKE_CI_CACHE on first use, and starts empty on a free port.

SERVER_PIDS=()
SERVER_DATA=$(mktemp -d)

stop_servers() {
    if ((${#SERVER_PIDS[@]})); then
        kill "${SERVER_PIDS[@]}" 2>/dev/null || true
        wait "${SERVER_PIDS[@]}" 2>/dev/null || true
    fi
    SERVER_PIDS=()
    rm -rf "$SERVER_DATA"
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# conda_install FOLDER PROGRAM PACKAGE
conda_install() {
    local prefix=${STOCKTAKE_CI_CACHE:?name a folder for the servers}/$1
    [ -x "$prefix/bin/$2" ] || micromamba create -q -y -p "$prefix" -c conda-forge "$3"
}

# launch NAME COMMAND…
launch() {
    mkdir -p "$SERVER_DATA/$1"
    "${@:2}" >"$SERVER_DATA/$1.log" 2>&1 &
    SERVER_PIDS+=($!)
}

# until_ready NAME COMMAND…: repeats the command until it works, for up to two minutes.
until_ready() {
    for _ in $(seq 600); do
        "${@:2}" >/dev/null 2>&1 && return
        kill -0 "${SERVER_PIDS[-1]}" 2>/dev/null || break
        sleep 0.2
    done
    echo "$1 did not start:" >&2
    cat "$SERVER_DATA/$1.log" >&2
    return 1
}

# use_s3 PORT KEY_ID SECRET
use_s3() {
    export AWS_ENDPOINT_URL=http://127.0.0.1:$1 AWS_ACCESS_KEY_ID=$2 AWS_SECRET_ACCESS_KEY=$3
    export AWS_REGION=us-east-1 AWS_ALLOW_HTTP=true AWS_EC2_METADATA_DISABLED=true
}

make_bucket() {
    curl -fsS --noproxy '*' -X PUT --aws-sigv4 aws:amz:us-east-1:s3 \
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
        --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "$AWS_ENDPOINT_URL/$1"
}

make_container() {
    local account=$AZURE_STORAGE_ACCOUNT_NAME date key signature
    date=$(LC_ALL=C date -u '+%a, %d %b %Y %T GMT')
    key=$(base64 -d <<<"$AZURE_STORAGE_ACCOUNT_KEY" | od -An -v -tx1 | tr -d ' \n')
    signature=$(printf 'PUT\n\n\n\n\n\n\n\n\n\n\n\nx-ms-date:%s\nx-ms-version:2023-11-03\n%s\nrestype:container' \
        "$date" "/$account/$account/$1" |
        openssl dgst -sha256 -mac HMAC -macopt "hexkey:$key" -binary | base64)
    curl -fsS --noproxy '*' -X PUT -H "x-ms-date: $date" -H 'x-ms-version: 2023-11-03' \
        -H 'Content-Length: 0' -H "Authorization: SharedKey $account:$signature" \
        "$AZURE_STORAGE_ENDPOINT/$1?restype=container"
}

start_azurite() {
    conda_install azurite node nodejs=22
    local prefix=$STOCKTAKE_CI_CACHE/azurite port
    [ -x "$prefix/bin/azurite-blob" ] ||
        PATH=$prefix/bin:$PATH npm install --silent --global --prefix "$prefix" azurite@3.37
    port=$(free_port)
    # Azurite's published development account.
    export AZURE_STORAGE_ACCOUNT_NAME=devstoreaccount1 AZURE_ALLOW_HTTP=true
    export AZURE_STORAGE_ACCOUNT_KEY=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==
    export AZURE_STORAGE_ENDPOINT=http://127.0.0.1:$port/devstoreaccount1
    launch azurite "$prefix/bin/node" "$prefix/bin/azurite-blob" --blobHost 127.0.0.1 \
        --blobPort "$port" --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent
    until_ready azurite make_container stocktake
}

start_minio() {
    conda_install minio minio minio-server
    local port
    port=$(free_port)
    use_s3 "$port" stocktake-id stocktake-secret
    launch minio env MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off \
        MINIO_ROOT_USER="$AWS_ACCESS_KEY_ID" MINIO_ROOT_PASSWORD="$AWS_SECRET_ACCESS_KEY" \
        "$STOCKTAKE_CI_CACHE/minio/bin/minio" server --quiet --address "127.0.0.1:$port" \
        --certs-dir "$SERVER_DATA/certs" "$SERVER_DATA/minio"
    until_ready minio make_bucket stocktake
}

# Ignores conditional writes, so it cannot host a catalog.
start_rclone() {
    conda_install rclone rclone rclone
    local port
    port=$(free_port)
    use_s3 "$port" stocktake-id stocktake-secret
    launch rclone "$STOCKTAKE_CI_CACHE/rclone/bin/rclone" serve s3 --config /dev/null \
        --addr "127.0.0.1:$port" --auth-key "$AWS_ACCESS_KEY_ID,$AWS_SECRET_ACCESS_KEY" \
        "$SERVER_DATA/rclone"
    mkdir -p "$SERVER_DATA/rclone/stocktake"
    until_ready rclone curl -sS --noproxy '*' "$AWS_ENDPOINT_URL"
}

# python_with FOLDER PACKAGE…: puts a virtual environment that has the packages first on PATH.
python_with() {
    local prefix=${STOCKTAKE_CI_CACHE:?name a folder for the packages}/$1
    if [ "$(cat "$prefix/installed" 2>/dev/null)" != "${*:2}" ]; then
        python3 -m venv --clear "$prefix"
        "$prefix/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
        echo "${*:2}" >"$prefix/installed"
    fi
    export PATH=$prefix/bin:$PATH
}

start_moto() {
    (python_with moto 'moto[s3]==5.2.7' flask flask-cors)
    local port
    port=$(free_port)
    use_s3 "$port" stocktake-id stocktake-secret
    launch moto "$STOCKTAKE_CI_CACHE/moto/bin/moto_server" --host 127.0.0.1 --port "$port"
    until_ready moto make_bucket stocktake
}

# Ignores conditional writes too.
start_garage() {
    conda_install garage garage garage
    local port peers garage=("$STOCKTAKE_CI_CACHE/garage/bin/garage" -c "$SERVER_DATA/garage.toml")
    port=$(free_port) peers=$(free_port)
    use_s3 "$port" "GK$(openssl rand -hex 12)" "$(openssl rand -hex 32)"
    cat >"$SERVER_DATA/garage.toml" <<END
metadata_dir = "$SERVER_DATA/garage/meta"
data_dir = "$SERVER_DATA/garage/data"
db_engine = "sqlite"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:$peers"
rpc_public_addr = "127.0.0.1:$peers"
rpc_secret = "$(openssl rand -hex 32)"
[s3_api]
s3_region = "$AWS_REGION"
api_bind_addr = "127.0.0.1:$port"
END
    launch garage "${garage[@]}" server
    until_ready garage "${garage[@]}" status
    {
        "${garage[@]}" layout assign -z here -c 1G "$("${garage[@]}" node id -q | cut -d@ -f1)"
        "${garage[@]}" layout apply --version 1
        "${garage[@]}" key import --yes "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY"
        "${garage[@]}" key allow --create-bucket "$AWS_ACCESS_KEY_ID"
    } >>"$SERVER_DATA/garage.log" 2>&1
    until_ready garage make_bucket stocktake
}

# Exports REFSCHEMA_TEST_DATABASE. Uses Debian's build if there is one, else conda-forge's.
start_postgres() {
    local bin port as=() data=$SERVER_DATA/postgres
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
    if [ ! -x "$bin/postgres" ]; then
        conda_install postgres postgres postgresql
        bin=$STOCKTAKE_CI_CACHE/postgres/bin
    fi
    mkdir -p "$data"
    # PostgreSQL refuses to run as root. It keeps root's access to files, since what it needs, such
    # as its own programs in the cache, may be closed to other users.
    if ((EUID == 0)); then
        chown nobody "$data"
        as=(setpriv --reuid nobody --regid nogroup --clear-groups --securebits +no_setuid_fixup
            --inh-caps +dac_override --ambient-caps +dac_override)
    fi
    local password
    password=$(openssl rand -hex 16) port=$(free_port)
    echo "$password" | "${as[@]}" tee "$data/password" >/dev/null
    "${as[@]}" "$bin/initdb" --no-sync -U stocktake -A scram-sha-256 --pwfile "$data/password" \
        -E UTF8 --no-locale "$data/cluster" >/dev/null
    launch postgres "${as[@]}" "$bin/postgres" -D "$data/cluster" -h 127.0.0.1 -p "$port" -k '' "$@"
    export REFSCHEMA_TEST_DATABASE=postgres://stocktake:$password@127.0.0.1:$port/postgres
    until_ready postgres "$bin/pg_isready" -h 127.0.0.1 -p "$port"
}

# Puts first on PATH a Python that has the example's packages, and the linters.
python_example() {
    local needed
    mapfile -t needed <examples/python/requirements.txt
    python_with example "${needed[@]}" ruff==0.17.8 mypy==2.5.0
}

need_strace() {
    command -v strace >/dev/null && return
    conda_install strace strace strace
    export PATH=$PATH:$STOCKTAKE_CI_CACHE/strace/bin
}
