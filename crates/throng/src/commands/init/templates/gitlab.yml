# A CI/CD variable named THRONG_SECRET_token becomes {{token}}.
throng:
  image: rust:1
  timeout: 30m
  variables:
    FOLDER: '@folder@'
  cache:
    key: throng-@version@
    paths:
      - .throng-cli/
  script:
    - cargo install throng --version @version@ --locked --root .throng-cli
    - export PATH="$PWD/.throng-cli/bin:$PATH"
    - cd "$FOLDER"
    - throng run --junit reports/throng.xml --html reports/throng.html
  artifacts:
    when: always
    paths:
      - '@prefix@reports/'
      - '@prefix@.throng/logs/'
    reports:
      junit: '@prefix@reports/throng.xml'
