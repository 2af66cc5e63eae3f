package shipping;

/** What a parcel costs to send. */
public final class Postage {
  private static final int CENTS_PER_KILOGRAM = 250;

  private Postage() {}

  /** Each kilogram that is begun is paid in full. */
  public static int cents(int grams) {
    return (grams + 999) / 1000 * CENTS_PER_KILOGRAM;
  }
}
