# throng: case the home page answers
# throng: tags smoke
GET {{base}}/
[Options]
location: true
HTTP 200
[Asserts]
header "Content-Type" exists
duration < 2000

# throng: case an unknown page is not found
GET {{base}}/no-such-page-{{newUuid}}
HTTP 404
