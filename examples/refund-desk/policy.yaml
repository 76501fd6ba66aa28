# The first rule that matches counts. The strictest of it, the tool's own 30-day gate and the limits wins.
rules:
  - name: too large
    tool: issueRefund
    when: facts.exists && facts.amountUSD > 1000
    decision: deny
    reason: Refunds over 1,000 USD go through finance's own process.

  - name: large
    tool: issueRefund
    when: facts.exists && facts.amountUSD > 300
    decision: ask
    reason: The refund is over 300 USD.
    approvers: [finance]
    escalate: { after: 4h, to: [managers] }
    expiresAfter: 7d

limits:
  - name: daily refunds
    tool: issueRefund
    when: facts.exists
    per: facts.email
    sum: facts.amountUSD
    max: 500
    window: 24h
    decision: ask
    reason: This customer's refunds would pass 500 USD in a day.
