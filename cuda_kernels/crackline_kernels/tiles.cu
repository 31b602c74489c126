// Lists of tiles, which are padded with (0, 0) and come out in no fixed order. See tiles.py.

constexpr int TILE_PX = 16;
constexpr int CONTEXT = 1, WANTED = 2, CONTEXT_TILES = 2;

// One thread per tile of the grid.
extern "C" __global__ void list_tiles(const unsigned char* grid, int* tiles, int* count, int rows,
                                      int columns, int room) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= rows * columns || !grid[i]) return;
    const int n = atomicAdd(count, 1);
    if (n >= room) return;
    tiles[2 * n] = i / columns;
    tiles[2 * n + 1] = i % columns;
}

// One thread per listed tile. A `scale` of 0 rubs the numbers out again.
extern "C" __global__ void number_tiles(const int* tiles, int* numbers, int count, int columns,
                                        int scale) {
    const int n = blockIdx.x * blockDim.x + threadIdx.x;
    if (n >= count || !tiles[2 * n]) return;
    numbers[tiles[2 * n] * columns + tiles[2 * n + 1]] = scale * (count - n);
}

// One thread per link. Padding links to itself alone, as a network takes the last tile to do.
extern "C" __global__ void link_tiles(const int* tiles, const int* numbers, int* origins,
                                      int* links, int count, int columns, int halo) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, n = i / 9, tap = i % 9;
    if (n >= count) return;
    const int row = tiles[2 * n], column = tiles[2 * n + 1];
    if (tap < 2) origins[2 * n + tap] = max(tiles[2 * n + tap] * TILE_PX - halo, 0);
    if (row) links[i] = count - numbers[(row + tap / 3 - 1) * columns + column + tap % 3 - 1];
    else links[i] = tap == 4 ? n : count;
}

// One thread per tile of the grid.
extern "C" __global__ void follow(const unsigned char* leads, const unsigned char* done,
                                  unsigned char* roles, int rows, int columns, int top, int bottom,
                                  int left, int right) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, row = i / columns, column = i % columns;
    if (row >= rows) return;
    const int reach = 1 + CONTEXT_TILES;
    int nearest = reach + 1;
    for (int y = max(row - reach, 0); y < min(row + reach + 1, rows); ++y)
        for (int x = max(column - reach, 0); x < min(column + reach + 1, columns); ++x)
            if (leads[y * columns + x] && !done[y * columns + x])
                nearest = min(nearest, max(abs(y - row), abs(x - column)));
    const bool on_road = row >= top / TILE_PX && row <= (bottom - 1) / TILE_PX &&
                         column >= left / TILE_PX && column <= (right - 1) / TILE_PX;
    roles[i] = on_road && nearest <= 1 ? WANTED : nearest <= reach ? CONTEXT * done[i] : 0;
}
