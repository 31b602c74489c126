// Thresholding, mostly with one thread per pixel. Tokens come in no fixed order. See threshold.py.

constexpr int TILE_PX = 16, TILE_AREA = TILE_PX * TILE_PX;
constexpr int WANTED = 2, LEAD_PX = 3, MOST_SPECK_PX = 500;

__device__ void append(int* tokens, int* count, int y, int x, int weight) {
    int* token = tokens + 3 * atomicAdd(count, 1);
    token[0] = y;
    token[1] = x;
    token[2] = weight;
}

extern "C" __global__ void threshold_grey(const unsigned char* canvas, const int* origins,
                                          const float* levels, int* tokens, int* count, int tiles,
                                          int size, int height, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= tiles * size * size) return;
    const int n = i / (size * size);
    const int y = origins[2 * n] + i / size % size, x = origins[2 * n + 1] + i % size;
    if (y >= 0 && y < height && canvas[y * width + x] < levels[n]) append(tokens, count, y, x, 255);
}

extern "C" __global__ void threshold_lines(const float* plane, int* tokens, int* count, int height,
                                           int width, int stride, float level, float faint) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = i / (width * stride), x = i % (width * stride);
    if (y >= height * stride) return;
    const float* line = plane + y / stride * width;
    const float* other = plane + min(max(y / stride + y % 2 * 2 - 1, 0), height - 1) * width;
    const int near = x / stride, far = min(max(near + x % 2 * 2 - 1, 0), width - 1);
    const float share = (stride - 1) / 3.0f;
    const float a = line[near] + (other[near] - line[near]) * share;
    const float b = line[far] + (other[far] - line[far]) * share;
    const float probability = a + (b - a) * share;
    if (probability > faint)
        append(tokens, count, y, x, min((int)(probability * (170.0f / level)), 255));
}

// The host does not know how many tokens there are, so each thread takes its share.
extern "C" __global__ void paint_tokens(const int* tokens, const int* count,
                                        const unsigned char* rows, const unsigned char* columns,
                                        unsigned char* weights, unsigned char* near, int top,
                                        int bottom, int left, int right, int width, int across) {
    const int reach = TILE_PX + 1;
    for (int n = blockIdx.x * blockDim.x + threadIdx.x; n < *count; n += gridDim.x * blockDim.x) {
        const int y = tokens[3 * n], x = tokens[3 * n + 1];
        if (!(rows[y] && columns[x])) continue;
        weights[y * width + x] = tokens[3 * n + 2];
        const int first = max(x - reach, left) / TILE_PX, last = min(x + reach, right - 1) / TILE_PX;
        for (int row = max(y - reach, top) / TILE_PX; row * TILE_PX <= min(y + reach, bottom - 1); ++row)
            for (int column = first; column <= last; ++column) near[row * across + column] = 1;
    }
}

extern "C" __global__ void paint_evidence(const float* evidence, const int* tiles,
                                          const unsigned char* roles, const unsigned char* rows,
                                          const unsigned char* columns, unsigned char* weights,
                                          unsigned char* done, unsigned char* leads, int count,
                                          int width, int across, int lead_weight, float level) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, n = i / TILE_AREA;
    if (n >= count) return;
    const int tile = tiles[2 * n] * across + tiles[2 * n + 1];
    if (roles[tile] != WANTED) return;
    const int y = tiles[2 * n] * TILE_PX + i / TILE_PX % TILE_PX;
    const int x = tiles[2 * n + 1] * TILE_PX + i % TILE_PX;
    const bool token = evidence[i] > level && rows[y] && columns[x];
    const int weight = token ? (int)(evidence[i] * 254.0f) + 1 : 0;
    weights[y * width + x] = weight;
    if (i % TILE_AREA == 0) done[tile] = 1;
    if (weight < lead_weight) return;
    for (int down = -LEAD_PX; down <= LEAD_PX; down += 2 * LEAD_PX)
        for (int aside = -LEAD_PX; aside <= LEAD_PX; aside += 2 * LEAD_PX)
            leads[(y + down) / TILE_PX * across + (x + aside) / TILE_PX] = 1;
}

// Several threads may explore one speck. The first to finish has seen all of it, and the others
// can only see less, so the result does not depend on their order.
extern "C" __global__ void remove_specks(const int* tiles, unsigned char* weights, int count,
                                         int least, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, n = i / TILE_AREA;
    if (n >= count || !tiles[2 * n]) return;
    const int y = tiles[2 * n] * TILE_PX + i / TILE_PX % TILE_PX;
    const int first = y * width + tiles[2 * n + 1] * TILE_PX + i % TILE_PX;
    const unsigned char* above = weights + first - width;
    if (!weights[first] || weights[first - 1] || above[-1] || above[0] || above[1]) return;
    int piece[MOST_SPECK_PX + 9], size = 1;
    piece[0] = first;
    for (int at = 0; at < size && size < least; ++at) {
        for (int tap = 0; tap < 9; ++tap) {
            const int pixel = piece[at] + (tap / 3 - 1) * width + tap % 3 - 1;
            bool fresh = weights[pixel];
            for (int k = 0; fresh && k < size; ++k) fresh = piece[k] != pixel;
            if (fresh) piece[size++] = pixel;
        }
    }
    if (size < least)
        for (int k = 0; k < size; ++k) weights[piece[k]] = 0;
}
