openapi: 3.0.3
info: {title: Pets, version: "1"}
servers: [{url: "https://live.invalid/v1"}]
security: [{bearer: []}]
paths:
  /pets:
    post:
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
      responses:
        "201": {description: made, content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
        "400": {description: refused}
  /pets/{petId}:
    parameters: [{name: petId, in: path, required: true, schema: {type: integer}}]
    delete:
      responses: {"204": {description: gone}}
    get:
      responses:
        "200": {description: found, content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
        "404": {description: unknown}
  /cache:
    delete:
      responses: {"204": {description: emptied}}
components:
  securitySchemes: {bearer: {type: http, scheme: bearer}}
  schemas:
    Pet:
      type: object
      required: [id, name, age]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string}
        age: {type: integer, minimum: 3, maximum: 30}
