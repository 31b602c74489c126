// Tensor voting and ridge extraction, in a list of tiles that is padded with (0, 0). See voting.py.

constexpr int TILE_PX = 16, TILE_AREA = TILE_PX * TILE_PX;
constexpr int RUN_VALUES = 16, WARP = 32;

// One thread per pixel of a tile and its rim.
extern "C" __global__ void clear_tiles(const int* tiles, int* votes, int count, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, side = TILE_PX + 2, n = i / (side * side);
    if (n >= count || !tiles[2 * n]) return;
    const int y = tiles[2 * n] * TILE_PX - 1 + i / side % side;
    const int x = tiles[2 * n + 1] * TILE_PX - 1 + i % side;
    votes[2 * (y * width + x)] = 0;
    votes[2 * (y * width + x) + 1] = 0;
}

// One thread per pixel of a tile that may be on the grid. Sticks come out in no fixed order.
extern "C" __global__ void ball_vote(const unsigned char* weights, const int* tiles,
                                     const short* field, int* sticks, int* count, int listed,
                                     int top, int left, int stride, int side, int padded,
                                     int directions, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, places = (TILE_PX + stride - 1) / stride;
    const int n = i / (places * places), area = side * padded;
    if (n >= listed || !tiles[2 * n]) return;
    const int y0 = tiles[2 * n] * TILE_PX, x0 = tiles[2 * n + 1] * TILE_PX;
    const int down = (top + (stride - 1) * y0) % stride + i / places % places * stride;
    const int aside = (left + (stride - 1) * x0) % stride + i % places * stride;
    const int pixel = (y0 + down) * width + x0 + aside;
    if (down >= TILE_PX || aside >= TILE_PX || !weights[pixel]) return;
    const unsigned char* corner = weights + pixel - side / 2 * (width + 1);
    int a = 0, b = 0, trace = 0;
    for (int row = 0; row < side; ++row) {
        for (int x = 0, k = row * padded; x < side; ++x, ++k) {
            const int weight = corner[row * width + x];
            a += weight * field[k];
            b += weight * field[area + k];
            trace += weight * field[2 * area + k];
        }
    }
    const double turns = atan2((double)b, (double)a) / 6.283185307179586 + 1;
    const double stickness = sqrt((double)a * a + (double)b * b) / max(trace, 1);
    int* stick = sticks + 3 * atomicAdd(count, 1);
    stick[0] = pixel;
    stick[1] = (int)(turns * directions + 0.5) % directions;
    stick[2] = (int)(weights[pixel] * stickness + 0.5);
}

// Each warp takes its share of the voters, so that neighbouring threads add to neighbouring pixels.
extern "C" __global__ void stick_vote(const int* sticks, const int* count, const short* fields,
                                      int* votes, int entries, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int n = i / WARP; n < *count; n += gridDim.x * blockDim.x / WARP) {
        const int* stick = sticks + 3 * n;
        for (int k = i % WARP; k < entries * RUN_VALUES; k += WARP) {
            const short* run = fields + (RUN_VALUES + 2) * (stick[1] * entries + k / RUN_VALUES);
            const int vote = run[2 + k % RUN_VALUES];
            int* first = votes + 2 * (stick[0] + run[0] * width + run[1]);
            if (vote) atomicAdd(first + k % RUN_VALUES, stick[2] * vote);
        }
    }
}

__device__ long long saliency_squared(const int* tensor) {
    return (long long)tensor[0] * tensor[0] + (long long)tensor[1] * tensor[1];
}

__device__ bool is_ridge(const int* tensor, int least, int width) {
    const long long here = saliency_squared(tensor);
    const int a = tensor[0], b = tensor[1];
    const int across = abs(a) >= abs(b) ? (a > 0 ? width : 1) : (b > 0 ? width - 1 : width + 1);
    return here >= (long long)least * least && here > saliency_squared(tensor - 2 * across) &&
           here >= saliency_squared(tensor + 2 * across);
}

// One thread per pixel of a tile.
extern "C" __global__ void take_marks(const int* votes, const int* tiles, unsigned char* weights,
                                      unsigned char* marks, int count, int top, int bottom,
                                      int left, int right, int least, int trusted, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, n = i / TILE_AREA;
    if (n >= count || !tiles[2 * n]) return;
    const int y = tiles[2 * n] * TILE_PX + i / TILE_PX % TILE_PX;
    const int x = tiles[2 * n + 1] * TILE_PX + i % TILE_PX;
    const int weight = weights[y * width + x];
    const bool on_road = y >= top && y < bottom && x >= left && x < right;
    const bool ridge = on_road && is_ridge(votes + 2 * (y * width + x), least, width);
    marks[i] = weight >= trusted || ridge ? max(weight, 1) : 0;
    weights[y * width + x] = 0;
}
