from tenants.roles import Role
from tests.support.manuals import shelve


def test_a_documents_page_shows_a_table_as_one(namespace, client_as):
    text = "Use these:\n\n| Part | Torque |\n|---|---|\n| <b>Plug\\|cap | 25 Nm |\n\nThen refill."
    chunk = shelve(namespace, {"a": ("Torques", text)})["a"]
    page = client_as(Role.VIEWER).get(f"/admin/knowledge/document/{chunk.document_id}/change/").text
    assert "<tr><th>Part</th><th>Torque</th></tr><tr><td>&lt;b&gt;Plug|cap</td><td>25 Nm</td></tr>" in page
    assert page.index("Use these:") < page.index("<th>Part") < page.index("Then refill.")
