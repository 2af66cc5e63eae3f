package shipping;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public final class PostageTest {
  @Test
  public void chargesByTheKilogram() {
    assertEquals(500, Postage.cents(2000));
  }

  @Test
  public void roundsUp() {
    assertEquals(750, Postage.cents(2001));
  }
}
