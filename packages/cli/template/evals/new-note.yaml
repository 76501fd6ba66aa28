description: A new note is added once, after a person has approved it.
agent: assistant
input: Buy milk
results:
  - { tool: listNotes, result: [] }
  - { tool: addNote, result: { added: Buy milk } }
decisions:
  - { tool: addNote, decision: approve }
assert:
  - calls.filter(c, c.tool == "addNote" && c.ran).size() == 1
  - gates.size() == 1
