def condense_block(
    const real[:, ::1] distances,
    const Py_ssize_t[::1] rows,
    const Py_ssize_t[::1] labels,
    Py_ssize_t[::1] nearest,
    real[::1] least,
    unsigned char[::1] kept,
):
    """Hart's rule on `rows` in turn: keep each one that the kept rows misclassify.

    `distances[a, b]` is from `rows[a]` to `rows[b]`. The other arrays are by row number; `nearest`
    and `least` hold each row's nearest kept row, the first of equals, and are kept up to date.
    """
    cdef size a, b, row, other
    cdef real distance
    with nogil:
        for b in range(rows.shape[0]):
            row = rows[b]
            # At distance zero it is a duplicate with another label, and keeping it would not help.
            if least[row] == 0 or (least[row] < INFINITY and labels[nearest[row]] == labels[row]):
                continue
            kept[row] = True
            for a in range(rows.shape[0]):
                other, distance = rows[a], distances[a, b]
                if distance < least[other] or (distance == least[other] and row < nearest[other]):
                    least[other], nearest[other] = distance, row
