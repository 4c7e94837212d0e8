# throng: interface POST /pay

# throng: case dc3e924ab5e362d6
# throng: id dc3e924ab5e362d6
# throng: weight 1
POST {{base}}/pay
Content-Type: application/json
{"remark": "rent"}
