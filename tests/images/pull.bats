#!/usr/bin/env bats
# Pulls, against docker-registry. The cases are in registries.py and crashes.py. The passwords are made up.

load ../helpers
load ../images

setup_file() {
    echo "127.0.0.1 localhost registry.test" >/etc/hosts
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry.test -days 2 \
        -addext subjectAltName=DNS:registry.test -keyout /var/tmp/registry.key -out /var/tmp/registry.crt 2>/dev/null
    # shellcheck disable=SC2016 # bcrypt's hash of "made:up"
    echo 'ada:$2y$04$kqtqkISp43EysENDZTJHFuvunRRT1Ur4VbLl0eNbWeMTKHnMa2OKm' >/var/tmp/registry.htpasswd
    start_registry
    start_registry 127.0.0.1:5001 REGISTRY_HTTP_TLS_{CERTIFICATE=/var/tmp/registry.crt,KEY=/var/tmp/registry.key}
    start_registry 127.0.0.1:5003 REGISTRY_HTTP_TLS_{CERTIFICATE=/var/tmp/registry.crt,KEY=/var/tmp/registry.key,CLIENTCAS='[/var/tmp/registry.crt]'}
    start_registry 127.0.0.1:5002 REGISTRY_AUTH_HTPASSWD_{REALM=tests,PATH=/var/tmp/registry.htpasswd}
}

@test "images come from a real registry, with TLS and with a login" { python_tests registries.Real; }
@test "tokens, redirects and retries work, and lies are caught" { python_tests registries.Mocked; }
@test "a request's pull is kept from the host, the operator and other tenants" { python_tests registries.Tenants; }
@test "kills, races and a full disk leave the store whole" { python_tests crashes.Crashes; }
