import pytest
import torch

from kgrec.models.rcf.cold_items import predict_cold


@pytest.mark.parametrize(("columns", "density"), [(1, 1), (3, 0.5), (30, 0.1)])
def test_it_equals_ridge_regression_however_few_the_features(columns, density):
    torch.manual_seed(0)
    X, Y = (torch.rand(2000, columns) < density).float(), torch.randn(2000, 65)
    warm = torch.rand(2000) < 0.9
    mean = Y[warm].mean(0)
    gram = X[warm].T @ X[warm] + 3 * torch.eye(columns)
    expected = X @ torch.linalg.solve(gram, X[warm].T @ (Y[warm] - mean)) + mean
    torch.testing.assert_close(predict_cold(X.to_sparse(), Y, warm), expected, atol=1e-4, rtol=1e-4)
