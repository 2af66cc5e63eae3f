import unittest

from pricing.discount import price


class DiscountTest(unittest.TestCase):
    def test_nine_cost_the_full_price(self):
        self.assertEqual(price(100, 9), 900)

    def test_ten_get_the_discount(self):
        self.assertEqual(price(100, 10), 800)

    def test_twenty_get_the_discount(self):
        self.assertEqual(price(100, 20), 1600)


if __name__ == "__main__":
    unittest.main(verbosity=2)
