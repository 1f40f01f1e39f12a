blog:
  port: 8081
shop:
  port: 8082
  admin: true
