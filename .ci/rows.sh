# An nginx on port $target, and the arguments `load` of a run that sends it each of 2,000 data rows. Used in $SCRATCH.
target=$(free_port)
cat >nginx.conf <<CONF
daemon off; master_process off; pid nginx.pid;
events {}
http {
    log_format rows '\$msec \$arg_row \$http_x_key'; access_log access.log rows;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    server { listen ${TARGET_ADDRESS:-127.0.0.1}:$target; default_type text/html; location / { return 200 '<img src="/a.png">'; } }
}
CONF
start nginx -p "$PWD" -c nginx.conf -e error.log
wait_for_port "$target"
# The padding does not compress, so the plan needs several Secrets or notifications.
{ echo row,padding; paste -d, <(seq 0 1999) <(openssl rand -hex 1400000 | fold -w 1400); } >rows.csv
printf '# throng: data rows.csv unique\nGET {{base}}/?row={{row}}\nX-Key: {{key}}\nHTTP 200\n' >rows.hurl
load=(load rows.hurl --variable "base=http://127.0.0.1:$target" --secret key=s3same-0pen --threads 1)

# Each row reached nginx once, and share I of 4, which has the rows I mod 4, began within 50 ms of the others.
agrees_with_nginx() {
    [[ $(jq .totals.requests "$1") == 2000 ]] || fail "$1 counts $(jq .totals.requests "$1") requests"
    diff <(cut -d' ' -f2,3 access.log | sort -n) <(seq -f '%g s3same-0pen' 0 1999) >/dev/null || fail "rows differ"
    awk '!seen[$2 % 4]++ { first = first ? first : $1; last = $1 }
        END { printf "starts within %.0f ms\n", (last - first) * 1000; exit last - first > 0.05 }' access.log ||
        fail "the shares did not start together"
    : >access.log
}

says() { grep -q -- "$1" output || { cat output; fail "no word of: $1"; }; }
is_loading() { [[ -s access.log ]]; }
