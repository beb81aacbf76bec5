doc: Layers and losses of neural networks.
ops:
  distillation_loss:
    doc: KL divergence of a student from a teacher at a temperature (Hinton, Vinyals and Dean, 2015).
    inputs:
      student: float[..., V] @Diff
      teacher: float[..., V]
    attrs:
      temperature: float = 2
    outputs:
      loss: float
    formula: |
      log_p[v] = teacher[v] / temperature - logsumexp(teacher[k] / temperature for k in V)
      log_q[v] = student[v] / temperature - logsumexp(student[k] / temperature for k in V)
      loss = temperature**2 * sum(exp(log_p[v]) * (log_p[v] - log_q[v]) for v in V)

  batch_norm:
    doc: Batch normalisation in training mode (Ioffe and Szegedy, 2015).
    inputs:
      x: float[N, C] @Diff
      gamma: float[C] @Diff
      beta: float[C] @Diff
    attrs:
      eps: float = 1e-5
    outputs:
      y: float[N, C]
    formula: |
      mu[c] = mean(x[n, c] for n in N)
      variance[c] = mean((x[n, c] - mu[c])**2 for n in N)
      y[n, c] = gamma[c] * (x[n, c] - mu[c]) / sqrt(variance[c] + eps) + beta[c]

  snake:
    doc: The periodic activation of Ziyin, Hartwig and Ueda (2020). Vocoders broadcast one alpha per channel.
    inputs:
      x: float @Diff
      alpha: float @Diff
    outputs:
      y: float
    formula: y = x + sin(alpha * x)**2 / alpha
