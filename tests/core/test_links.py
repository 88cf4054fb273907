from uuid import uuid4

import pytest
from django.urls import reverse

from core.links import LINKED_PAGES, admin_link


@pytest.mark.parametrize("page", LINKED_PAGES)
def test_a_link_is_the_address_that_the_site_serves(page, settings):
    keys = [uuid4() if page == "evals_run_change" else 7] * LINKED_PAGES[page].count("<")
    served = reverse(f"admin:{page}", args=keys)
    settings.PLANARA_BASE_URL, settings.ROOT_URLCONF = "https://evals.example", "must.not.be.loaded"
    assert admin_link(page, *keys, show="a b") == f"https://evals.example{served}?show=a+b"
