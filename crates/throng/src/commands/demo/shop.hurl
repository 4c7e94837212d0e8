# A customer signs in, finds a product and orders it.
# Each virtual user has cookies and captures of its own.

GET {{base}}/login
HTTP 200
[Captures]
csrf: xpath "string(//input[@name='csrf']/@value)"

POST {{base}}/login
[Form]
name: ada
password: {{password}}
csrf: {{csrf}}
HTTP 303

GET {{base}}/api/products
[Query]
search: lamp
HTTP 200
[Captures]
product: jsonpath "$[0].id"

GET {{base}}/products/{{product}}
HTTP 200
[Asserts]
xpath "string(//h1)" contains "lamp"

POST {{base}}/api/orders
{"product": {{product}}, "quantity": 2}
HTTP 201
[Asserts]
jsonpath "$.customer" == "ada"
jsonpath "$.total" > 0
