// The CUDA kernels. The Rust file of each operation says what it computes.
//
// No thread waits for another and nothing is atomic. Results are therefore repeatable, and the
// tests can compile this file as plain C++ and check every kernel without a GPU.

typedef unsigned long long Size;
typedef const float* __restrict__ In;
typedef const unsigned* __restrict__ Indices;
typedef float* __restrict__ Out;

#ifdef __CUDACC__
#define KERNEL(name, ...) extern "C" __global__ void name(Size threads, __VA_ARGS__)
#define EACH_THREAD(t) \
  for (Size t = blockIdx.x * (Size)blockDim.x + threadIdx.x; t < threads; t += (Size)gridDim.x * blockDim.x)
#endif

KERNEL(combine, float a, In x, float b, In y, Out out) {
  EACH_THREAD(t) out[t] = a * x[t] + b * y[t];
}

KERNEL(column_sums, In x, Size rows, Size width, Size run, Out partial) {
  EACH_THREAD(t) {
    Size first = t / width * run, end = first + run < rows ? first + run : rows, column = t % width;
    float sum = 0;
    for (Size row = first; row < end; row++) sum += x[row * width + column];
    partial[t] = sum;
  }
}

KERNEL(gather, In x, Size width, Indices indices, Size terms, Size padded, Out out) {
  EACH_THREAD(t) {
    Size row = t / padded, column = t % padded;
    float sum = column < width ? 0 : 1;
    for (Size term = 0; term < terms && column < width; term++) {
      sum += x[indices[row * terms + term] * width + column];
    }
    out[t] = sum;
  }
}

KERNEL(scatter_add, In change, Size padded, Indices rows, Size width, Out target) {
  EACH_THREAD(t) target[rows[t / width] * width + t % width] += change[t / width * padded + t % width];
}

// The bias repeats every `period` columns; a period of zero means that there is none.
KERNEL(sparse_product, Indices offsets, Indices columns, In values, In x, Size width, In bias, Size period, Out out) {
  EACH_THREAD(t) {
    Size row = t / width, column = t % width;
    float sum = period ? bias[column % period] : 0;
    for (unsigned entry = offsets[row]; entry < offsets[row + 1]; entry++) {
      sum += values[entry] * x[columns[entry] * width + column];
    }
    out[t] = sum;
  }
}

KERNEL(prelu, In x, In slopes, Size width, Out out) {
  EACH_THREAD(t) out[t] = x[t] > 0 ? x[t] : x[t] * slopes[t % width];
}

KERNEL(prelu_backward, In x, In slopes, In gradient, Size rows, Size width, Size run, Out out, Out partial) {
  EACH_THREAD(t) {
    Size first = t / width * run, end = first + run < rows ? first + run : rows, column = t % width;
    float sum = 0;
    for (Size row = first; row < end; row++) {
      Size at = row * width + column;
      out[at] = x[at] > 0 ? gradient[at] : gradient[at] * slopes[column];
      sum += gradient[at] * fminf(x[at], 0);
    }
    partial[t] = sum;
  }
}

KERNEL(contrast_terms, In paired, In probe, Size width, float scale, Size cosine, float min_norm, float min_gap,
       Out terms) {
  EACH_THREAD(row) {
    float logit = 0, square = 0, other_square = 0, cross = 0;
    for (Size column = 0; column < width; column++) {
      float value = paired[row * width + column], other = cosine ? paired[(row ^ 1) * width + column] : 0;
      logit += value * probe[column];
      square += value * value;
      other_square += other * other;
      cross += value * other;
    }
    float sign = row % 2 ? 1 : -1, x = sign * logit, tail = expf(fmaxf(-fabsf(x), -30));
    float loss = fmaxf(x, 0) + logf(1 + tail);
    float norm = fmaxf(sqrtf(square), min_norm), norms = norm * fmaxf(sqrtf(other_square), min_norm);
    float similarity = cross / norms, slope = cosine && 1 - similarity > min_gap ? 1 / (1 - similarity) : 0;
    if (cosine && row % 2 == 0) loss -= logf(fmaxf(1 - similarity, min_gap));
    terms[4 * row] = scale * loss;
    terms[4 * row + 1] = scale * sign * (x > 0 ? 1 : tail) / (1 + tail);
    terms[4 * row + 2] = scale * slope / norms;
    terms[4 * row + 3] = -scale * slope * similarity / (norm * norm);
  }
}

KERNEL(contrast_gradient, In paired, In terms, In probe, In of_own_rows, Size width, Out out) {
  EACH_THREAD(t) {
    Size row = t / width, column = t % width;
    float sum = terms[4 * row + 1] * probe[column] + (row % 2 ? 0 : of_own_rows[column]);
    if (terms[4 * row + 2] != 0) {
      sum += terms[4 * row + 2] * paired[(row ^ 1) * width + column] + terms[4 * row + 3] * paired[t];
    }
    out[t] = sum;
  }
}

__device__ inline float distance_between(In points, Size width, Size a, Size b) {
  float sum = 0;
  for (Size column = 0; column < width; column++) {
    float gap = points[a * width + column] - points[b * width + column];
    sum += gap * gap;
  }
  return sqrtf(sum);
}

// `bounds` holds each cell's first partner and its number of partners. Distances are stored by
// partner, then by cell, so that the threads of the next kernel read neighbouring values.
KERNEL(pair_distances, In points, In positions, Indices bounds, Size count, Size width, Out ds, Out dz) {
  EACH_THREAD(t) {
    Size cell = t % count, slot = t / count;
    if (slot >= bounds[2 * cell + 1]) continue;
    ds[t] = distance_between(positions, 3, cell, bounds[2 * cell] + slot);
    dz[t] = distance_between(points, width, cell, bounds[2 * cell] + slot);
  }
}

// For each cell: the sums of ds and of ds dz, the largest ds and dz, and the farthest partner.
KERNEL(pair_sums, In ds, In dz, Indices bounds, Size count, Out by_cell) {
  EACH_THREAD(cell) {
    float sum = 0, product = 0, max_ds = 0, max_dz = 0, farthest = cell;
    for (Size slot = 0; slot < bounds[2 * cell + 1]; slot++) {
      float s = ds[slot * count + cell], z = dz[slot * count + cell];
      sum += s;
      product += s * z;
      max_ds = fmaxf(max_ds, s);
      if (z > max_dz) max_dz = z, farthest = bounds[2 * cell] + slot;
    }
    float found[5] = {sum, product, max_ds, max_dz, farthest};
    for (int i = 0; i < 5; i++) by_cell[5 * cell + i] = found[i];
  }
}

// The loss, the factors of the two parts of the gradient, and the ends of the farthest pair.
KERNEL(pair_totals, In by_cell, Size count, float scale, Out overall) {
  EACH_THREAD(t) {
    double sum = 0, product = 0;
    float max_ds = 0, max_dz = 0, a = 0, b = 0;
    for (Size cell = 0; cell < count; cell++) {
      sum += by_cell[5 * cell];
      product += by_cell[5 * cell + 1];
      max_ds = fmaxf(max_ds, by_cell[5 * cell + 2]);
      if (by_cell[5 * cell + 3] > max_dz) max_dz = by_cell[5 * cell + 3], a = cell, b = by_cell[5 * cell + 4];
    }
    double scaled = max_ds > 0 ? scale / (double)max_ds : 0, per_dz = max_dz > 0 ? 1 / (double)max_dz : 0;
    overall[0] = scaled * (sum - product * per_dz);
    overall[1] = -2 * scaled * per_dz;
    overall[2] = scaled * product * per_dz * per_dz * per_dz;
    overall[3] = a;
    overall[4] = b;
  }
}

KERNEL(pair_gradient, In points, In ds, In dz, Indices bounds, In overall, Size count, Size width,
       float coincident, Out out) {
  EACH_THREAD(t) {
    Size cell = t / width, column = t % width, a = overall[3], b = overall[4];
    float pull = 0, squares = 0;
    for (Size other = 0; other < width; other++) squares += points[cell * width + other] * points[cell * width + other];
    float least = coincident * sqrtf(squares);
    for (Size slot = 0; slot < bounds[2 * cell + 1]; slot++) {
      float z = dz[slot * count + cell], gap = points[t] - points[(bounds[2 * cell] + slot) * width + column];
      pull += z > least ? ds[slot * count + cell] / z * gap : 0;
    }
    float stretch = overall[2] * (points[a * width + column] - points[b * width + column]);
    out[t] = overall[1] * pull + (cell == a ? stretch : 0) - (cell == b ? stretch : 0);
  }
}

__device__ inline unsigned mix(unsigned bits) {
  bits = (bits ^ (bits >> 16)) * 0x85ebca6bu;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
  return bits ^ (bits >> 16);
}

__device__ inline float uniform(unsigned row_key, unsigned counter) {
  return ((mix(row_key + counter * 0x9e3779b9u) >> 9) + 0.5f) / (1 << 23);
}

KERNEL(sample, In moments, Size width, Size key, float max_log, float scale, Out out, Out divergences) {
  EACH_THREAD(t) {
    Size row = t / width, column = t % width, half = (width + 1) / 2;
    unsigned row_key = mix(mix(row) ^ key), counter = 2 * (column < half ? column : column - half);
    float radius = sqrtf(-2 * logf(uniform(row_key, counter))), angle = 6.2831853f * uniform(row_key, counter + 1);
    float mean = moments[2 * row * width + column], log_variance = fminf(moments[(2 * row + 1) * width + column], max_log);
    float deviation = expf(log_variance / 2);
    out[t] = mean + radius * (column < half ? cosf(angle) : sinf(angle)) * deviation;
    if (row % 2 == 0) {
      divergences[row / 2 * width + column] = scale / 2 * (mean * mean + deviation * deviation - log_variance - 1);
    }
  }
}

KERNEL(sample_backward, In moments, In drawn, In gradient, Size width, float max_log, float scale, Out out) {
  EACH_THREAD(t) {
    Size row = t / width, at = 2 * row * width + t % width;
    float mean = moments[at], log_variance = moments[at + width], kl = row % 2 ? 0 : scale;
    out[at] = gradient[t] + kl * mean;
    out[at + width] =
        log_variance <= max_log ? (gradient[t] * (drawn[t] - mean) + kl * (expf(log_variance) - 1)) / 2 : 0;
  }
}

KERNEL(adam, In gradient, float mean_share, float square_share, float rate, float epsilon, Out means, Out squares,
       Out values) {
  EACH_THREAD(t) {
    means[t] += mean_share * (gradient[t] - means[t]);
    squares[t] += square_share * (gradient[t] * gradient[t] - squares[t]);
    values[t] -= rate * means[t] / (sqrtf(squares[t]) + epsilon);
  }
}
