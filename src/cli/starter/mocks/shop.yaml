# A stand-in for the real API. Its address is @lab.mock.shop.
openapi: 3.1.0
info: { title: Shop, version: "1" }
paths:
  /orders:
    post:
      x-lab-mock:
        responses:
          - when: "{{ gt .Body.quantity 10 }}"
            status: 422
            body: { error: too many }
          - status: 201
            headers:
              Location: /orders/{{ lower .Body.product }}
            body: { product: "{{ .Body.product }}", state: placed }
