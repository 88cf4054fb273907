- id: '0042'
  query: How many bolts?
  status: golden
  type: general
  expected_facts:
  - - 3 bolts
    - three screws
  revision: r6754119d0c
- id: 94781641-32da-508f-b6a7-4f38e0ee259d
  query: '=HYPERLINK("x"); Öl,

    wie viel?'
  vars:
    year: 2020
    model: F150
  status: approved
  type: specification
  tags:
  - oil
  - F 150
  expected_facts:
  - 3,5 L
  - '0042'
  - N/A
  - A | B
  - C:\kit \| D
  forbidden_facts:
  - '1.50'
  required_warnings:
  - let it cool
  expected_sources:
  - - Lubrication
    - oil-1
  max_source_rank: 3
  check_citations: true
  max_latency_ms: 9000
  min_confidence: 0.5
  revision: r77aff55a44
- id: 6e6d1bef-947b-5613-9744-89bb4787f08f
  query: Who won?
  status: retired
  type: general
  must_abstain: true
  revision: rb15c95af83
- id: e8bfca30-e722-5f60-a609-6e493fbd1f9e
  query: Dry?
  status: pending
  type: general
  reference_answer: No. It burns out.
  rubric: 'Polite,

    and short.'
  revision: rd47487bc7d
- id: bebd0f3c-5c7f-5d5d-a5c6-2828a1a4dd95
  query: It overheats
  status: pending
  type: general
  scenario:
    path: ''
    steps:
    - check:
      - Is water flowing?
      - Any flow?
      finding: 'no'
      rules_out:
      - thermostat
    diagnosis: worn impeller
    telemetry:
      coolant_c: 104
    spare_checks: 0
    repair_confidence: 0.8
  revision: r6f0d90d8e1
- id: ba506657-182c-57a0-ab84-74a439a0faac
  query: And the rear?
  history:
  - role: user
    content: Front?
  - role: assistant
    content: 2.4 bar.
  status: pending
  type: general
  reference_answer: Use 2.9 bar. Check it cold.
  optional_claims:
  - Check it cold.
  must_match:
  - \d | bar
  must_not_match:
  - psi
  reply_conditions:
  - route == 'manuals'
  revision: r7d5021495a
