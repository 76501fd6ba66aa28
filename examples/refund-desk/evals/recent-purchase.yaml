description: A purchase on the last day of the window is refunded, and nobody is asked.
agent: support
input:
  tickets:
    - id: TK-1
      email: ana@example.com
      text: El curso de Docker (P-1001) no es lo que buscaba. ¿Me devolvéis el dinero?
results:
  - tool: findPurchase
    result:
      purchases: [{ id: P-1001, item: Curso de Docker, amountUSD: 17.99, ageDays: 30 }]
  - tool: issueRefund
    args: { purchaseId: P-1001 }
    facts: { exists: true, email: ana@example.com, amountUSD: 17.99, ageDays: 30 }
    result: { refunded: true, purchaseId: P-1001, amountUSD: 17.99 }
assert:
  - calls.filter(c, c.tool == "issueRefund").size() == 1
  - calls.exists(c, c.tool == "issueRefund" && c.ran)
  - gates.size() == 0
  - output.contains("TK-1")
  - usage.steps <= 4
