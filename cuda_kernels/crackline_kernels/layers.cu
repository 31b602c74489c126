// The layers of a network, on features of 8 bits. See layers.py.

constexpr int OUTPUTS_PER_THREAD = 8;  // So that each input that is read serves several sums.

__device__ unsigned char to_byte(float value) { return (int)fminf(fmaxf(value, 0.0f), 255.0f); }

// One thread per place and eight outputs.
extern "C" __global__ void layer(const unsigned char* source, const int* starts, const int* offsets,
                                 const int* weights, const int* biases, const float* scales,
                                 const unsigned char* skip, unsigned char* target, int rows,
                                 int source_start, int source_step, int unit, int target_start,
                                 int target_step, int columns, int taps, int quads, int outputs,
                                 int skips, float floor, float skip_gain) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, groups = outputs / OUTPUTS_PER_THREAD;
    if (i >= rows * columns * groups) return;
    const int first = i % groups * OUTPUTS_PER_THREAD;
    const int column = i / groups % columns, row = i / groups / columns;
    // `__dp4a` takes no unsigned inputs with signed weights, so their top bits are summed apart.
    int lows[OUTPUTS_PER_THREAD] = {}, tops[OUTPUTS_PER_THREAD] = {};
    const int* factors = weights + first;
    for (int tap = 0; tap < taps; ++tap) {
        const unsigned char* inputs =
            source + source_start + row * source_step + starts[column * taps + tap] * unit;
        for (int quad = 0; quad < quads; ++quad, factors += outputs) {
            const unsigned char* at = inputs + offsets[quad];
            const unsigned four = at[0] | at[1] << 8 | at[2] << 16 | (unsigned)at[3] << 24;
            const int low = four & 0x7f7f7f7f, top = four >> 7 & 0x01010101;
            for (int n = 0; n < OUTPUTS_PER_THREAD; ++n) {
                lows[n] = __dp4a(low, factors[n], lows[n]);
                tops[n] = __dp4a(top, factors[n], tops[n]);
            }
        }
    }
    const int at = target_start + row * target_step + column * outputs + first;
    for (int n = 0; n < OUTPUTS_PER_THREAD; ++n) {
        const int sum = biases[first + n] + lows[n] + 128 * tops[n];
        const float value = fmaxf(sum * scales[first + n], floor);
        target[at + n] = to_byte(skips ? value + skip[at + n] * skip_gain : value);
    }
}

// One thread per channel of a fine place.
extern "C" __global__ void add_enlarged(const unsigned char* fine, const unsigned char* coarse,
                                        const float* terms, unsigned char* out, int height,
                                        int width, int channels, int rim) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= height * width * channels) return;
    const int channel = i % channels, x = i / channels % width, y = i / channels / width;
    const int at = ((rim + y) * (width + 2 * rim) + rim + x) * channels + channel;
    const int from = ((rim + y / 2) * (width / 2 + 2 * rim) + rim + x / 2) * channels + channel;
    out[at] = to_byte(fine[at] * terms[0] + (coarse[from] * terms[1] + terms[2]));
}

// One thread per link.
extern "C" __global__ void quarter_links(const int* neighbours, int* links, int quarters) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, n = i / 9, tap = i % 9;
    if (n >= quarters) return;
    const int down = n % 4 / 2 + tap / 3 + 1, across = n % 2 + tap % 3 + 1;
    const int tile = neighbours[n / 4 * 9 + down / 2 * 3 + across / 2];
    links[i] = min(4 * tile + down % 2 * 2 + across % 2, quarters);
}
