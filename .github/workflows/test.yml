name: Test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true
jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: python3 -m venv "$RUNNER_TEMP/lint" && echo "$RUNNER_TEMP/lint/bin" >>"$GITHUB_PATH"
      - run: pip install 'ruff==0.15.*' 'mypy==1.*'
      - run: ruff check && ruff format --check
      - run: git ls-files -z '*.py' ':!:*/tests/*' | xargs -0 mypy --strict
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    services:
      postgres:
        image: postgres:15
        env:
          POSTGRES_HOST_AUTH_METHOD: trust
        ports: ["5432:5432"]
        options: --health-cmd pg_isready --health-interval 2s --health-retries 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: cargo test --locked --workspace
      - name: The store's tests on PostgreSQL
        run: cargo test --locked --workspace --test store
        env:
          TEST_POSTGRES_URL: postgres://postgres@127.0.0.1:5432
