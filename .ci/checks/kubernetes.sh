# Shares against nginx's log: first by hand, then on a real kube-apiserver, controller manager, scheduler and etcd.
# kubelet.py runs the pods' commands as processes.
source .ci/lib.sh
need nginx-light openssl jq
need_conda kubernetes kubernetes-server=1.34 kubernetes-client=1.34 etcd
ROOT=$PWD
cd "$SCRATCH"
export no_proxy=127.0.0.1 HOME=$SCRATCH

source "$ROOT/.ci/rows.sh"

at=$(($(date +%s) + 3)) shares=()
for share in 0 1 2 3; do
    "$THRONG" "${load[@]}" --users 10 -n 2000 --share $share/4 --start-at $at -q --json $share.json >/dev/null &
    shares+=($!)
done
for share in "${shares[@]}"; do wait "$share"; done
expect_exit 0 "$THRONG" report [0-3].json --require 'requests=2000' --json merged.json
agrees_with_nginx merged.json

openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=admin/O=system:masters -addext subjectAltName=IP:127.0.0.1 \
    -keyout key.pem -out cert.pem 2>/dev/null
printf 'admin-token,admin,1,system:masters\ntester-token,tester,2\n' >tokens.csv
etcd=http://127.0.0.1:$(free_port) port=$(free_port)
start etcd --data-dir etcd --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
    --listen-peer-urls "http://127.0.0.1:$(free_port)" 2>etcd.log
start kube-apiserver --etcd-servers "$etcd" --bind-address 127.0.0.1 --secure-port "$port" \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 \
    --tls-cert-file cert.pem --tls-private-key-file key.pem --client-ca-file cert.pem --token-auth-file tokens.csv \
    --service-account-issuer https://cluster.test --service-account-key-file key.pem \
    --service-account-signing-key-file key.pem --authorization-mode RBAC --kubelet-preferred-address-types InternalIP \
    --disable-admission-plugins TaintNodesByCondition --shutdown-watch-termination-grace-period 1s 2>apiserver.log
export KUBECONFIG=$SCRATCH/kubeconfig
cat >kubeconfig <<CONF
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$port", certificate-authority: cert.pem}}]
users:
  - {name: admin, user: {client-certificate: cert.pem, client-key-data: $(base64 -w0 key.pem)}}
  - {name: tester, user: {token: tester-token}}
contexts:
  - {name: admin, context: {cluster: test, user: admin, namespace: load}}
  - {name: tester, context: {cluster: test, user: tester, namespace: load}}
current-context: admin
CONF

eventually kubectl get --raw /readyz
manager=(--kubeconfig kubeconfig --leader-elect=false --secure-port 0)
start kube-controller-manager "${manager[@]}" 2>manager.log \
    --controllers job,garbagecollector,serviceaccount,deployment,replicaset,statefulset
start kube-scheduler "${manager[@]}" 2>scheduler.log
start python3 "$ROOT/.ci/checks/kubelet.py" "https://127.0.0.1:$port" admin-token "$SCRATCH" "$THRONG" 2>kubelet.log
{
    kubectl create namespace load
    kubectl label namespace load pod-security.kubernetes.io/{enforce,warn}=restricted
    kubectl apply -f "$ROOT/deploy/kubernetes/runner.yaml"
    kubectl create rolebinding tester --role throng-runner --user tester
} >/dev/null
eventually kubectl get serviceaccount default

cluster=(--on kubernetes --context tester --wait 30s)
is_clean() { [[ -z $(kubectl get jobs,pods,secrets -o name) ]]; }
pod_folder() { dirname "$(ls -t throng-*-"$1"-*/pid | head -n 1)"; }

# A log that breaks off is read again, and nothing is counted twice.
(
    eventually is_loading
    kubectl get jobs,pods -o yaml >objects.yaml
    touch "$(pod_folder 1)/cut"
) &
expect_exit 0 "$THRONG" "${load[@]}" --rate 500/s --duration 4s "${cluster[@]}" --nodes 4 --json cluster.json
wait $!
agrees_with_nginx cluster.json
grep -q 'completionMode: Indexed' objects.yaml || fail "no Indexed Job was seen"
if grep -l s3same-0pen objects.yaml cluster.json output throng-*/log; then fail "the secret is outside the Secret"; fi
eventually is_clean

# A pod that dies is named, is not run again, and makes the run incomplete.
(eventually is_loading && kill -9 "$(<"$(pod_folder 2)/pid")") &
expect_exit 3 "$THRONG" "${load[@]}" --rate 100/s --duration 2s "${cluster[@]}" --nodes 3
says '2/3, since its pod ended with status 137'
[[ -z $(cut -d' ' -f2 access.log | sort | uniq -d) ]] || fail "a row was sent twice"
: >access.log

# Ctrl-C stops the pods, and their last results still count.
"$THRONG" "${load[@]}" --rate 50/s --duration 30s "${cluster[@]}" --nodes 2 --json stopped.json &>output &
eventually is_loading
kill -INT $!
wait $! && fail "an interrupted run passed"
[[ $(jq .totals.requests stopped.json) == $(wc -l <access.log) ]] || fail "the last results were lost"
: >access.log

# Where not every share can run, none does.
echo 'spec: {containers: [{resources: {requests: {cpu: 5}}}]}' >large.yaml
expect_exit 3 "$THRONG" "${load[@]}" --on kubernetes --nodes 3 --pod-template large.yaml --wait 3s
says 'Insufficient cpu'
expect_exit 3 "$THRONG" "${load[@]}" "${cluster[@]}" --image missing:1
says ImagePullBackOff
expect_exit 3 "$THRONG" "${load[@]}" "${cluster[@]}" --namespace default
says forbidden
[[ ! -s access.log ]] || fail "load was sent although a share could not run"

mkdir tests
for name in a b c; do printf 'GET http://127.0.0.1:%s/%s\nHTTP 200\n' "$target" $name >tests/$name.hurl; done
sed -i s/200/404/ tests/c.hurl
"$THRONG" run tests "${cluster[@]}" --nodes 4 --json run.json &>run.log &
tests=$!
"$THRONG" browse "http://127.0.0.1:$target/" --users 4 --think 0 "${cluster[@]}" --nodes 2 --json browse.json &>browse.log &
visits=$!
expect_exit 0 "$THRONG" crawl "http://127.0.0.1:$target/" "${cluster[@]}" --nodes 2 --json crawl.json
wait $tests || true
wait $visits || fail "$(<browse.log)"
jq -e '.verdict == "failed" and (.cases | length) == 3' run.json >/dev/null || fail "$(<run.log)"
jq -e '.totals.iterations == 4' browse.json >/dev/null || fail "$(<browse.log)"
jq -e '(.resources | length) == 2' crawl.json >/dev/null || fail "$(<output)"
eventually is_clean

# The API server accepts the hub's manifests, and their pods under the strictest policy.
kubectl apply --warnings-as-errors -k "$ROOT/deploy/kubernetes" >/dev/null
has_pods() { [[ $(kubectl get pods -o name | wc -l) == 7 ]]; }
eventually has_pods
