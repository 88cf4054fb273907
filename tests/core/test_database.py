from core.database import in_pages
from tenants.models import Namespace


def test_pages_keep_the_order_and_the_slice(db, django_assert_num_queries):
    Namespace.objects.bulk_create(Namespace(slug=slug) for slug in "dbeacfg")
    slugs = Namespace.objects.order_by("-slug").values_list("slug", flat=True)
    with django_assert_num_queries(4):
        assert "".join(in_pages(slugs[1:6], 2)) == "fedcb"
