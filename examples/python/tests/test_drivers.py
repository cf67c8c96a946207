"""Both drivers, with no faults. `stocktake check` is what tests them under faults."""

import tempfile
import unittest

from .client import Client

PAST = "2020-01-01T00:00:00Z"


class OnFolder(unittest.TestCase):
    driver = "driver.py"

    def setUp(self) -> None:
        self.location = self.enterContext(tempfile.TemporaryDirectory())
        self.client = self.enterContext(Client(self.driver, self.location))
        self.assertEqual(self.client.call("read")["code"], "not-a-catalog")
        self.assertEqual(self.client.call("create"), {"outcome": "done"})

    def test_a_second_edition_supersedes_the_first_until_it_is_rolled_back(self) -> None:
        first, second = (self.client.publish("prices", text) for text in "ab")
        self.assertEqual(self.client.states(), {first: "superseded", second: "live"})
        self.assertEqual(self.client.texts("prices"), ["a", "b"])
        self.client.call("rollback", product="prices", to=None, if_live=None)
        self.assertEqual(self.client.states(), {first: "live", second: "withdrawn"})
        versions = self.client.ask(type="observe", after=1)["versions"]
        self.assertEqual([v["event"]["kind"] for v in versions], ["seal", "rollback"])

    def test_an_embargoed_edition_is_invisible_until_it_is_due(self) -> None:
        due = self.client.publish("prices", "a", PAST)
        later = self.client.publish("wages", "b", "2999-01-01T00:00:00Z")
        self.assertEqual(self.client.call("read")["products"], [])
        self.client.call("release_due")
        self.assertEqual(self.client.states(), {due: "live", later: "embargoed"})

    def test_siblings_wait_until_one_is_chosen(self) -> None:
        first, second = (self.client.publish("prices", text, PAST) for text in "ab")
        members = self.client.call("release_due")["members"]
        self.assertEqual([member["refused"]["code"] for member in members], ["sibling"] * 2)
        self.client.call("supersede_pending", product="prices", by=second)
        self.client.call("release_due")
        self.assertEqual(self.client.states(), {first: "withdrawn", second: "live"})

    def test_a_working_copy_that_another_has_discarded_cannot_be_sealed(self) -> None:
        edition = self.client.begin("prices", "a")
        with Client(self.driver, self.location, seed=2) as other:
            self.assertEqual(other.call("resume", product="prices")["edition"], edition)
            other.call("discard", product="prices", edition=edition)
        self.assertEqual(self.client.seal("prices", edition)["refused"]["code"], "discarded")

    def test_correct_keeps_a_withdrawal(self) -> None:
        first, second = (self.client.publish(product, "a") for product in ("prices", "wages"))
        self.client.call("withdraw", product="prices", edition=first)
        refused = self.client.call("correct", from_seq=1, acknowledge=False)
        self.assertEqual(refused["code"], "needs-acknowledgement")
        self.assertEqual(self.client.call("correct", from_seq=1, acknowledge=True)["seq"], 4)
        self.assertEqual(self.client.states(), {first: "withdrawn", second: "withdrawn"})


class OnSqlite(OnFolder):
    driver = "sqlite_driver.py"
