doc: Arithmetic on two arrays, which broadcast, or on an array and a number.
ops:
  add: &arrays
    doc: The sum of two arrays.
    inputs:
      a: float @Diff
      b: float @Diff
    outputs:
      y: float
    formula: y = a + b

  subtract:
    <<: *arrays
    doc: The difference of two arrays.
    formula: y = a - b

  multiply:
    <<: *arrays
    doc: The elementwise product of two arrays.
    formula: y = a * b

  divide:
    <<: *arrays
    doc: The elementwise quotient of two arrays.
    formula: y = a / b

  pow:
    <<: *arrays
    doc: Raises `a` to the powers `b`.
    formula: y = a**b

  add_scalar: &array_and_number
    doc: Adds a number.
    inputs:
      x: float @Diff
    attrs:
      scalar: float
    outputs:
      y: float
    formula: y = x + scalar

  sub_scalar:
    <<: *array_and_number
    doc: Subtracts a number.
    formula: y = x - scalar

  mul_scalar:
    <<: *array_and_number
    doc: Multiplies by a number.
    formula: y = x * scalar

  div_scalar:
    <<: *array_and_number
    doc: Divides by a number.
    formula: y = x / scalar

  pow_scalar:
    <<: *array_and_number
    doc: Raises to a fixed power.
    formula: y = x**scalar

  rsub_scalar:
    <<: *array_and_number
    doc: Subtracts from a number.
    formula: y = scalar - x

  rdiv_scalar:
    <<: *array_and_number
    doc: Divides a number by each element.
    formula: y = scalar / x
