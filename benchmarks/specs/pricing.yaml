doc: Option pricing.
functions:
  N(x): (1 + erf(x / sqrt(2))) / 2
ops:
  black_scholes:
    doc: The price of a European call (Black and Scholes, 1973). Its derivatives are the Greeks.
    inputs:
      spot: float @Diff
      strike: float
      expiry: float @Diff
      volatility: float @Diff
      rate: float @Diff
    outputs:
      price: float
    formula: |
      d1 = (log(spot / strike) + (rate + volatility**2 / 2) * expiry) / (volatility * sqrt(expiry))
      d2 = d1 - volatility * sqrt(expiry)
      price = spot * N(d1) - strike * exp(-rate * expiry) * N(d2)
