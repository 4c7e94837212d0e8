#!/bin/bash
# Suites against real tools: libxml2, actionlint, nginx, pytest and prove.
source .ci/lib.sh
need libxml2-utils python3.11-doc postgresql-doc-15 nginx curl perl python3-pytest python3-yaml
need_conda actionlint actionlint

cargo test -q --workspace --test xmllint -- --ignored

cd "$SCRATCH"
mkdir starter && cd starter && git init -q
"$THRONG" init --ci github
"$THRONG" init --ci gitlab
actionlint
/usr/bin/python3 -c 'import yaml; assert yaml.safe_load(open(".gitlab-ci.yml"))["throng"]["artifacts"]["reports"]["junit"]'

mkdir ../matrix && cd ../matrix
cat >throng.toml <<'END'
matrix = ["nginx", "python"]

[env.nginx]
variables.base = "http://127.0.0.1:{{nginx_port}}"
services = ["nginx"]

[env.python]
variables.base = "http://127.0.0.1:{{python_port}}"
services = ["python"]

[service.nginx]
command = "sed s/PORT/{{nginx_port}}/ nginx.in > nginx.conf && nginx -p . -c nginx.conf -e stderr"
ready = "{{base}}/"
deploy = "mkdir -p site && echo '<table><tr><td>Lamp</table>' > site/index.html"
deployed = "{{base}}/index.html"

[service.python]
command = "python3 -m http.server {{python_port}} --bind 127.0.0.1 --directory site"
ready = "tcp://127.0.0.1:{{python_port}}"

[test.client]
command = "/usr/bin/python3 -m pytest -q --junitxml pytest.xml"
environ.BASE = "{{base}}"
junit = "pytest.xml"
END
cat >nginx.in <<'END'
daemon off; user root; worker_processes 2; pid nginx.pid; events {}
http {
    access_log off; types { text/html html; }
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    server { listen 127.0.0.1:PORT; root site; }
}
END
cat >site.hurl <<'END'
# throng: case page
GET {{base}}/
HTTP 200
[Asserts]
xpath "normalize-space(//table/tr/td)" == "Lamp"

# throng: case ranges
GET {{base}}/
Range: bytes=0-6
HTTP 206
END
cat >test_client.py <<'END'
import os, urllib.request, pytest
def test_page(): assert b"Lamp" in urllib.request.urlopen(os.environ["BASE"]).read()
@pytest.mark.skip(reason="later")
def test_later(): pass
END
expect_exit 4 "$THRONG" run --junit report.xml --tap report.tap --curl commands.sh
grep -Eq '^site.hurl::ranges +pass +FAIL$' "$SCRATCH/output" || fail "no table of tests by server"
counts=$(xmllint --xpath 'concat(count(//testcase), count(//failure), count(//skipped))' report.xml)
[[ $counts == 812 ]] || fail "JUnit has $counts for tests, failures and skips"
expect_exit 1 prove --exec cat report.tap
grep -q 'Tests: 8 Failed: 1' "$SCRATCH/output" && ! grep -q 'Parse errors' "$SCRATCH/output" || fail "prove misreads the TAP"
# Both servers are gone, workers included: curl cannot connect.
expect_exit 7 bash -c "$(head -1 commands.sh)"
expect_exit 7 bash -c "$(tail -1 commands.sh)"
